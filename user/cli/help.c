#include "base/text.h"
#include "cli/command.h"

#define WIDTH 100
#define FLAG_COLUMN 24

// Prints from `column` on, starting each further line there too.
static void print_wrapped(const char *text, int column)
{
    for (int used = column; *text;) {
        int length = (int)strcspn(text, " \n");
        if (used > column && used + 1 + length > WIDTH)
            used = printf("\n%*s", column, "") - 1;
        used += printf("%s%.*s", used > column ? " " : "", length, text);
        text += length;
        if (*text == '\n')
            used = printf("\n\n%*s", column, "") - 2;
        text += *text != '\0';
    }
    putchar('\n');
}

void help_print_overview(FILE *stream)
{
    fputs("picket confines a command, such as an AI agent, in the kernel, and records what it tried.\n\n"
          "usage: picket COMMAND [OPTION...]\n\n",
          stream);
    for (const struct command *const *command = commands; *command; command++)
        fprintf(stream, "  %-12s%s\n", (*command)->name, (*command)->summary);
    fputs("\nTo start:  picket doctor && picket run -- npm test\n"
          "`picket COMMAND --help` has each command's options and examples.\n",
          stream);
}

void help_print_command(const struct command *command)
{
    printf("usage: picket %s%s%s%s\n\n%s.\n", command->name, command->flags ? " [OPTION...]" : "",
           *command->operands ? " " : "", command->operands, command->summary);
    if (command->about) {
        putchar('\n');
        print_wrapped(command->about, 0);
    }
    if (command->flags)
        puts("\nOptions:");
    each_flag(flag, command) {
        int used = printf("  --%s %s", flag->name, flag->value ? flag->value : "");
        printf("%s%*s", used < FLAG_COLUMN ? "" : "\n", used < FLAG_COLUMN ? FLAG_COLUMN - used : FLAG_COLUMN,
               "");
        print_wrapped(flag->help, FLAG_COLUMN);
    }
    puts("\nExamples:");
    for (const char *const *example = command->examples; *example; example++)
        printf("  %s\n", *example);
}
