for flag in (PATH="$PATH:/usr/local/sbin:/usr/sbin" profd --help 2>/dev/null | string replace -rf '^  --(\S+).*  (\S.*)' '$1\t$2')
    set -l parts (string split \t $flag)
    complete -c profd -l $parts[1] -d $parts[2]
end
