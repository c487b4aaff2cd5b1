// The bash completion: a table made from the commands, and a script that reads it.
#include "base/locations.h"
#include "base/text.h"
#include "cli/command.h"
#include "event/vocabulary.h"

static const char script[] =
    "_picket_words() {\n"
    "    mapfile -t -O \"${#COMPREPLY[@]}\" COMPREPLY < <(compgen -W \"$1\" -- \"$current\")\n"
    "}\n"
    "\n"
    "_picket_generate() {\n"
    "    [[ $1 == -u ]] || compopt -o filenames 2>/dev/null\n"
    "    mapfile -t -O \"${#COMPREPLY[@]}\" COMPREPLY < <(compgen \"$1\" -- \"$current\")\n"
    "}\n"
    "\n"
    "# Member $2 of each item that command $1 lists. With no daemon there are none, and asking could start "
    "one.\n"
    "_picket_ids() {\n"
    "    [[ -S " CONTROL_SOCKET " ]] || return\n"
    "    _picket_words \"$(picket \"$1\" --json 2>/dev/null | grep -Eo \"\\\"$2\\\":\\\"[a-z0-9]+\\\"\" | "
    "cut -d'\"' -f4)\"\n"
    "}\n"
    "\n"
    "# Completes what a usage line calls $1.\n"
    "_picket_value() {\n"
    "    case $1 in\n"
    "    *FILE* | *PATH* | *ARGUMENT*) _picket_generate -f ;;\n"
    "    DIRECTORY) _picket_generate -d ;;\n"
    "    COMMAND) _picket_generate -c ;;\n"
    "    USER) _picket_generate -u ;;\n"
    "    CLASS) _picket_words \"$_picket_classes\" ;;\n"
    "    *SANDBOX*) _picket_ids ps id ;;\n"
    "    *REQUEST*) _picket_ids approvals approval ;;\n"
    "    esac\n"
    "}\n"
    "\n"
    "_picket() {\n"
    "    local current=${COMP_WORDS[COMP_CWORD]} command=${COMP_WORDS[1]} operands word index\n"
    "    local value='' seen=() takes_flags=1\n"
    "    local -A flags\n"
    "    COMPREPLY=()\n"
    "    if ((COMP_CWORD == 1)); then\n"
    "        _picket_words \"$_picket_commands --help --version\"\n"
    "        return\n"
    "    fi\n"
    "    _picket_describe \"$command\" || return\n"
    "    # bash splits --flag=value into three words.\n"
    "    [[ $current == = ]] && current=\n"
    "    for ((index = 2; index < COMP_CWORD; index++)); do\n"
    "        word=${COMP_WORDS[index]}\n"
    "        if [[ $word == = ]]; then\n"
    "            value=${value:-TEXT}\n"
    "        elif [[ $value ]]; then\n"
    "            value=\n"
    "        elif [[ $takes_flags && $word == -- ]]; then\n"
    "            takes_flags=\n"
    "        elif [[ $takes_flags && $word == -* ]]; then\n"
    "            value=${flags[$word]-}\n"
    "        else\n"
    "            seen+=(\"$word\")\n"
    "            [[ $operands == --\\ COMMAND* ]] && takes_flags=\n"
    "        fi\n"
    "    done\n"
    "    if [[ $value ]]; then\n"
    "        _picket_value \"$value\"\n"
    "    elif [[ $takes_flags && $current == -* ]]; then\n"
    "        _picket_words \"${!flags[*]}\"\n"
    "    else\n"
    "        case $command:${#seen[@]}:${seen[0]-} in\n"
    "        help:0:) _picket_words \"$_picket_commands\" ;;\n"
    "        explain:0:) _picket_words 'read write exec connect' ;;\n"
    "        explain:1:exec | run:0: | trial:1:*) _picket_value COMMAND ;;\n"
    "        *) _picket_value \"$operands\" ;;\n"
    "        esac\n"
    "    fi\n"
    "}\n"
    "\n"
    "complete -F _picket picket\n";

void completion_print(void)
{
    fputs("# bash completion for picket, from `picket help --bash`.\n\n_picket_commands='", stdout);
    for (const struct command *const *command = commands; *command; command++)
        printf("%s%s", command == commands ? "" : " ", (*command)->name);
    fputs("'\n_picket_classes='any", stdout);
    for (unsigned number = PK_ALLOWED + 1; number < PK_CLASS_COUNT; number++)
        printf(" %s", class_name(number));
    puts("'\n\n_picket_describe() {\n    case $1 in");
    for (const struct command *const *command = commands; *command; command++) {
        AUTO_FREE char *operands = text_for_shell((*command)->operands);
        printf("    %s) operands=%s flags=([--help]=''", (*command)->name, operands);
        each_flag(flag, *command)
            printf(" [%s%s]='%s'", flag_dashes(flag), flag->name, flag->value ? flag->value : "");
        puts(") ;;");
    }
    printf("    *) return 1 ;;\n    esac\n}\n\n%s", script);
}
