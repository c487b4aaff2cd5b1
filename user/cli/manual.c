// The man page, in roff.
#include "base/locations.h"
#include "cli/command.h"

// `Quoted` words become bold, and each line a paragraph. \& keeps a leading dot from being a request.
static void print_text(const char *text)
{
    static const char special[] = "\\-'\"~^\n";
    static const char *const escapes[] = {"\\e", "\\-", "\\(aq", "\\(dq", "\\(ti", "\\(ha", "\n.PP\n\\&"};
    fputs("\\&", stdout);
    for (bool is_bold = false; *text; text++) {
        const char *found = strchr(special, *text);
        if (*text == '`')
            fputs((is_bold = !is_bold) ? "\\fB" : "\\fR", stdout);
        else if (found)
            fputs(escapes[found - special], stdout);
        else
            putchar(*text);
    }
    putchar('\n');
}

static void print_item(const char *term, const char *meaning)
{
    puts(".TP");
    print_text(term);
    print_text(meaning);
}

static void print_command(const struct command *command)
{
    AUTO_FREE char *usage = help_usage(command);
    AUTO_FREE char *opening = format_string("`%s`\n%s.%s%s", usage, command->summary,
                                            command->about ? "\n" : "", command->about ? command->about : "");
    printf(".SS %s\n", command->name);
    print_text(opening);
    each_flag(flag, command) {
        AUTO_FREE char *term =
            format_string("`%s%s` %s", flag_dashes(flag), flag->name, flag->value ? flag->value : "");
        print_item(term, flag->help);
    }
    puts(".PP\n.RS 4\n.EX");
    for (const char *const *example = command->examples; *example; example++)
        print_text(*example);
    puts(".EE\n.RE");
}

void manual_print(void)
{
    puts(".TH PICKET 1 \"\" \"picket " PICKET_VERSION "\" \"User Commands\"\n.nh\n.ad l\n"
         ".SH NAME\npicket \\- confine a command in the kernel, and record what it tried\n.SH SYNOPSIS");
    print_text("`picket` COMMAND [OPTION...]\n`picket --help` | `--version`");
    puts(".SH DESCRIPTION");
    print_text(HELP_INTRODUCTION
               " A sandbox is one cgroup subtree under one policy, which says what it may read, "
               "write, run and connect to. BPF-LSM programs enforce it.\n"
               "SANDBOX is a sandbox's id or name. Every command takes `--help`.");
    puts(".SH COMMANDS");
    for (const struct command *const *command = commands; *command; command++)
        print_command(*command);
    puts(".SH EXIT STATUS");
    print_text(
        "Unless a command says otherwise: 0 on success, 1 if the daemon cannot be reached, and 2 on bad "
        "usage or input.");
    puts(".SH ENVIRONMENT");
    print_item("`NO_COLOR`",
               "If it is not empty, nothing is coloured. Otherwise only a terminal gets colour.");
    print_item("`" SANDBOX_VARIABLE "`", "Set by `run` to the sandbox's id.");
    puts(".SH FILES");
    print_item(CEILING_FILE, "The host's ceiling: a policy that must also allow whatever any sandbox does.");
    print_item(PROFILE_DIRECTORY, "Profiles that replace or add to the built-in ones.");
    print_item(LOG_DIRECTORY, "The host's log.");
    puts(".SH SEE ALSO");
    print_text("`picketd`(8), `picket-helpers`(8)");
}
