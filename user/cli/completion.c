// The bash completion: a table made from the commands, and a script that reads it.
#include "base/embed.h"
#include "base/locations.h"
#include "base/text.h"
#include "cli/command.h"
#include "event/vocabulary.h"

EMBED(completion, "user/cli/completion.sh")

void completion_print(void)
{
    fputs("# bash completion for picket, from `picket help --bash`.\n\n_picket_socket=" CONTROL_SOCKET
          "\n_picket_commands='",
          stdout);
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
    printf("    *) return 1 ;;\n    esac\n}\n\n%s", embedded_completion);
}
