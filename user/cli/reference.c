// The list of commands in docs/commands.md.
#include "cli/command.h"

// A bar would end a table's cell, and a star start emphasis.
static void print_text(const char *text)
{
    for (bool is_code = false; *text; text++) {
        is_code ^= *text == '`';
        if (*text == '|' || (!is_code && strchr("*<", *text)))
            putchar('\\');
        printf("%s%c", *text == '\n' ? "\n" : "", *text);
    }
}

static void print_command(const struct command *command)
{
    AUTO_FREE char *usage = help_usage(command);
    printf("\n### %s\n\n```\n%s\n```\n\n%s.%s", command->name, usage, command->summary,
           command->about ? " " : "");
    print_text(command->about ? command->about : "");
    puts(command->flags ? "\n\n| Option | Meaning |\n|---|---|" : "");
    each_flag(flag, command) {
        AUTO_FREE char *term = format_string("`%s%s%s%s`", flag_dashes(flag), flag->name,
                                             flag->value ? " " : "", flag->value ? flag->value : "");
        fputs("| ", stdout);
        print_text(term);
        fputs(" | ", stdout);
        print_text(flag->help);
        puts(" |");
    }
}

void reference_print(void)
{
    for (const struct command *const *command = commands; *command; command++)
        print_command(*command);
}
