# shellcheck shell=bash
# Completion for profctl and profd, on top of the package bash-completion.

_profctl() {
	local cur words cword word rest
	# shellcheck disable=SC2034
	local prev
	_init_completion -n =: || return

	# Readline replaces only what follows the last = or colon.
	local typed=${cur//\\/}
	local before=${typed%"${typed##*[=:]}"}
	while IFS=$'\t' read -r word rest; do
		case $word in
		:files) cur=${cur#-*=} _filedir ;;
		:folders) cur=${cur#-*=} _filedir -d ;;
		:pids) mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(cd /proc && compgen -G "${typed#-*=}*" | grep -x '[0-9]*') ;;
		:commands)
			# The shell has split the words before the command more finely than `words` has.
			local offset=0 joined='' wanted
			printf -v wanted %s "${words[@]:0:rest+1}"
			while ((${#joined} < ${#wanted})); do joined+=${COMP_WORDS[offset++]}; done
			_command_offset "$offset"
			return
			;;
		*)
			printf -v word %q "${word#"$before"}"
			COMPREPLY+=("${word//\\,/,}")
			;;
		esac
	done < <(profctl help --complete -- "${words[@]:1:cword-1}" "$typed" 2>/dev/null)
}

complete -F _profctl profctl
complete -F _longopt profd
