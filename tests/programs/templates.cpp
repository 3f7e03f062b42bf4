// Work for a C++ compiler: a few seconds of parsing, instantiating and optimising.
#include <algorithm>
#include <iostream>
#include <map>
#include <regex>
#include <string>
#include <vector>

int main(int argc, char **argv)
{
	std::map<std::string, std::vector<int>> seen;
	std::regex word("[a-z]+");

	for (int i = 1; i < argc; i++)
		if (std::regex_match(argv[i], word))
			seen[argv[i]].push_back(i);
	for (auto &entry : seen) {
		std::sort(entry.second.begin(), entry.second.end());
		std::cout << entry.first << ' ' << entry.second.size() << '\n';
	}
}
