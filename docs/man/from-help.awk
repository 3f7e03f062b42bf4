# Turns the output of "profctl help [COMMAND]" or "profd --help" into sections of a page for scdoc.

function escaped(text) {
	gsub(/[\\*_]/, "\\\\&", text)
	sub(/^[-#|:;[\]]/, "\\\\&", text)
	return text
}

function add(section, text) {
	if (!(section in texts))
		order[++sections] = section
	texts[section] = texts[section] text "\n"
}

BEGIN {
	add("SYNOPSIS", "")
	add("DESCRIPTION", "")
}

NR == 1 && /^profctl/ {
	summary = substr($0, index($0, ": ") + 2)
	add("DESCRIPTION", escaped(toupper(substr(summary, 1, 1)) substr(summary, 2)) ".\n")
	next
}

/^$/ {
	section = ""
	add("DESCRIPTION", "")
	next
}

/^Usage: / {
	add("SYNOPSIS", escaped(substr($0, 8)) "\n")
	next
}

/^[A-Z].*:$/ {
	section = toupper($1)
	sub(/[,:]$/, "", section)
	next
}

# profd's help has no headings.
/^ +[^ ]/ && section == "" {
	section = $1 ~ /^-/ ? "OPTIONS" : "EXAMPLES"
}

section == "EXAMPLES" {
	sub(/^ +/, "")
	gsub(/\\/, "\\\\")
	add(section, $0)
	next
}

/^ +[^ ]/ {
	sub(/^ +/, "")
	count = split($0, columns, /  +/)
	term = columns[1]
	meaning = count > 2 ? columns[count] " (" columns[2] ")" : columns[2]
	gsub(/[\\*_]/, "\\\\&", term)
	add(section, "*" term "*" (meaning == "" ? "" : "\n\t" escaped(meaning)) "\n")
	next
}

{
	add("DESCRIPTION", escaped($0))
}

END {
	for (i = 1; i <= sections; i++)
		if (order[i] != "EXAMPLES")
			printf "# %s\n\n%s\n", order[i], texts[order[i]]
	if ("EXAMPLES" in texts)
		printf "# EXAMPLES\n\n```\n%s```\n\n", texts["EXAMPLES"]
}
