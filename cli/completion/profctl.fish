function __profctl_complete
    set -l words (commandline -opc)[2..]
    set -l token (commandline -ct)
    set -l flag (string match -r -- '^--[^=]*=' $token)
    set -l value (string replace -r -- '^--[^=]*=' '' $token)
    for line in (profctl help --complete -- $words (string replace -a -- \\ '' "$token") 2>/dev/null)
        switch $line
            case :files
                printf '%s\n' "$flag"(__fish_complete_path "$value")
            case :folders
                printf '%s\n' "$flag"(__fish_complete_directories "$value")
            case :pids
                printf '%s\n' "$flag"(__fish_complete_pids)
            case ':commands*'
                set -l first (math (string split \t $line)[2] + 1)
                set -l typed (string escape -- $words) "$token"
                complete -C "$typed[$first..]"
            case '*'
                printf '%s\n' $line
        end
    end
end

complete -c profctl -f -a '(__profctl_complete)'
