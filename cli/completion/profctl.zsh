#compdef profctl profd

if [[ $service == profd ]]; then
	_gnu_generic
	return
fi

local line ret=1
local -a choices kinds
for line in ${(f)"$(profctl help --complete -- "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)"}; do
	case $line in
	:commands*)
		local skipped=$((${line#*$'\t'} + 1))
		shift $skipped words
		((CURRENT -= skipped))
		_normal
		return
		;;
	:*) kinds+=($line) ;;
	*) choices+=("${${${line//:/\\:}/$'\t'/:}%:}") ;;
	esac
done

_describe profctl choices && ret=0
compset -P '--[^=]#='
for line in $kinds; do
	case $line in
	:files) _files ;;
	:folders) _files -/ ;;
	:pids) _pids ;;
	esac && ret=0
done
return ret
