#include "base/error.h"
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

const struct command *command_named(const char *name)
{
    AUTO_FREE char *spelling = must(strndup(name, 100));
    const struct command *nearest = commands[0];
    for (const struct command *const *command = commands + 1; *command; command++)
        if (text_distance(spelling, (*command)->name) < text_distance(spelling, nearest->name))
            nearest = *command;
    if (text_equal(name, nearest->name))
        return nearest;
    error_set("there is no command \"%s\"; did you mean \"%s\"? `picket --help` lists them", spelling,
              nearest->name);
    return NULL;
}

char *help_usage(const struct command *command)
{
    return format_string("picket %s%s%s%s", command->name, command->flags ? " [OPTION...]" : "",
                         *command->operands ? " " : "", command->operands);
}

void help_print_overview(FILE *stream)
{
    fputs(HELP_INTRODUCTION "\n\nusage: picket COMMAND [OPTION...]\n", stream);
    for (const struct command_group *group = command_groups; group->task; group++) {
        fprintf(stream, "\n%s:\n", group->task);
        for (const struct command *const *command = group->commands; *command; command++)
            fprintf(stream, "  %-12s%s\n", (*command)->name, (*command)->summary);
    }
    fputs("\nTo start:  picket doctor && picket run -- npm test\n"
          "`picket COMMAND --help` has each command's options and examples.\n",
          stream);
}

void help_print_command(const struct command *command)
{
    AUTO_FREE char *usage = help_usage(command);
    printf("usage: %s\n\n%s.\n", usage, command->summary);
    if (command->about) {
        putchar('\n');
        print_wrapped(command->about, 0);
    }
    if (command->flags)
        puts("\nOptions:");
    each_flag(flag, command) {
        int used = printf("  %s%s %s", flag_dashes(flag), flag->name, flag->value ? flag->value : "");
        printf("%s%*s", used < FLAG_COLUMN ? "" : "\n", used < FLAG_COLUMN ? FLAG_COLUMN - used : FLAG_COLUMN,
               "");
        print_wrapped(flag->help, FLAG_COLUMN);
    }
    puts("\nExamples:");
    for (const char *const *example = command->examples; *example; example++)
        printf("  %s\n", *example);
}

static int help(const struct invocation *invocation)
{
    const char *name = operand(invocation, 0);
    if (invocation->flags.count + invocation->operands.count > 1)
        return fail(EINVAL, "ask for one of a command, --man, --markdown and --bash");
    const struct command *command = name ? command_named(name) : NULL;
    if (name && !command)
        return -EINVAL;
    if (command)
        help_print_command(command);
    else if (has_flag(invocation, "man"))
        manual_print();
    else if (has_flag(invocation, "markdown"))
        reference_print();
    else if (has_flag(invocation, "bash"))
        completion_print();
    else
        help_print_overview(stdout);
    return 0;
}

const struct command command_help = {
    .name = "help",
    .operands = "[COMMAND]",
    .summary = "List the commands, or describe one",
    .flags = FLAGS({"man", NULL, "print the man page, in roff"},
                   {"markdown", NULL, "print every command and option, in Markdown"},
                   {"bash", NULL, "print the bash completion"}),
    .examples = EXAMPLES("picket help run", "picket help --man | man -l -", "source <(picket help --bash)"),
    .run = help,
};
