# shellcheck shell=bash disable=SC2154
# The fixed part of the completion. completion.c prints it after the variables and the table of commands.

_picket_words() {
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -W "$1" -- "$current")
}

_picket_generate() {
    [[ $1 == -u ]] || compopt -o filenames 2>/dev/null
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$1" -- "$current")
}

# Member $2 of each item that command $1 lists. With no daemon there are none, and asking could start one.
_picket_ids() {
    [[ -S $_picket_socket ]] || return
    _picket_words "$(picket "$1" --json 2>/dev/null | grep -Eo "\"$2\":\"[a-z0-9]+\"" | cut -d'"' -f4)"
}

# Completes what a usage line calls $1.
_picket_value() {
    case $1 in
    *FILE* | *PATH* | *ARGUMENT*) _picket_generate -f ;;
    DIRECTORY) _picket_generate -d ;;
    COMMAND) _picket_generate -c ;;
    USER) _picket_generate -u ;;
    CLASS) _picket_words "$_picket_classes" ;;
    *SANDBOX*) _picket_ids ps id ;;
    *REQUEST*) _picket_ids approvals approval ;;
    esac
}

_picket() {
    local current=${COMP_WORDS[COMP_CWORD]} command=${COMP_WORDS[1]} operands word index
    local value='' seen=() takes_flags=1
    local -A flags
    COMPREPLY=()
    if ((COMP_CWORD == 1)); then
        _picket_words "$_picket_commands --help --version"
        return
    fi
    _picket_describe "$command" || return
    # bash splits --flag=value into three words.
    [[ $current == = ]] && current=
    for ((index = 2; index < COMP_CWORD; index++)); do
        word=${COMP_WORDS[index]}
        if [[ $word == = ]]; then
            value=${value:-TEXT}
        elif [[ $value ]]; then
            value=
        elif [[ $takes_flags && $word == -- ]]; then
            takes_flags=
        elif [[ $takes_flags && $word == -* ]]; then
            value=${flags[$word]-}
        else
            seen+=("$word")
            [[ $operands == --\ COMMAND* ]] && takes_flags=
        fi
    done
    if [[ $value ]]; then
        _picket_value "$value"
    elif [[ $takes_flags && $current == -* ]]; then
        _picket_words "${!flags[*]}"
    else
        case $command:${#seen[@]}:${seen[0]-} in
        help:0:) _picket_words "$_picket_commands" ;;
        explain:0:) _picket_words 'read write exec connect' ;;
        explain:1:exec | run:0: | trial:1:*) _picket_value COMMAND ;;
        *) _picket_value "$operands" ;;
        esac
    fi
}

complete -F _picket picket
