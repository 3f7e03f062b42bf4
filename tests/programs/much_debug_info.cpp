// One unit with about two megabytes of debug info. A benchmark links many copies, each under its own name.
#include <algorithm>
#include <map>
#include <regex>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

extern "C" long unit(int rounds)
{
	std::map<std::string, std::vector<int>> seen;
	std::unordered_map<int, std::string> words;
	long total = 0;

	for (int i = 0; i < rounds; i++) {
		std::ostringstream text;
		std::smatch match;

		text << "row" << i * 7919 % 97 << " of " << i;
		words[i % 50] = text.str();
		if (std::regex_search(words[i % 50], match, std::regex("([a-z]+[0-9]{1,2}) (of|in) (.*)")))
			seen[match[1]].push_back(i);
	}
	for (auto &entry : seen) {
		std::sort(entry.second.rbegin(), entry.second.rend());
		total += entry.second.front();
	}
	return total;
}
