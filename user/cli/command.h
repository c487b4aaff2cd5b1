// What a subcommand is. The parser, --help, the man page and the completion all read this.
#pragma once

#include <limits.h>
#include <stdio.h>

#include "base/text.h"

struct flag {
    const char *name;  // Without the dashes: one for a single letter, otherwise two.
    const char *value; // What its value is called, or NULL if it takes none.
    const char *help;
    bool repeats;
    const char *needs; // Another flag that must be given with this one, or NULL.
};

static inline const char *flag_dashes(const struct flag *flag)
{
    return flag->name[1] ? "--" : "-";
}

struct given_flag {
    const struct flag *flag;
    const char *value;
};

struct invocation {
    VECTOR(struct given_flag) flags;
    VECTOR(char *) operands;      // Followed by a NULL.
    size_t operands_after_dashes; // How many of them followed a "--".
    bool wants_help;
    bool ignores_children; // The caller had SIGCHLD ignored.
};

struct command {
    const char *name;
    const char *operands; // As the usage line shows them, which also sets how many it takes.
    const char *summary;
    const char *about; // May be NULL. Each line is a paragraph.
    const struct flag *flags;
    const char *const *examples;
    bool takes_command; // Its flags end at the first operand.
    int failure_status; // If set, the exit status for every error.
    // Returns the exit status, or a negative errno with the error message set. The process then ends, so what
    // lasts for the whole command need not be freed.
    int (*run)(const struct invocation *invocation);
};

#define FLAGS(...) ((const struct flag[]){__VA_ARGS__, {0}})
#define EXAMPLES(...) STRINGS(__VA_ARGS__)
#define JSON_FLAG {"json", NULL, "print JSON"}
#define each_flag(each, command)                                                                             \
    for (const struct flag *(each) = (command)->flags; (each) && (each)->name; (each)++)

// Each use of a flag that repeats.
#define each_given(each, invocation, flag_name)                                                              \
    vector_each(each, &(invocation)->flags)                                                                  \
        if (text_equal((each)->flag->name, flag_name))

struct command_group {
    const char *task;
    const struct command *const *commands;
};

// commands.c, in the order of the help. Each list ends with NULL.
extern const struct command *const commands[];
extern const struct command_group command_groups[];

// invocation.c. `words` follow the command's name.
int invocation_parse(const struct command *command, char **words, struct invocation *invocation);
// Fails unless `count` fits `operands`, such as "DIRECTORY NAME..." or "[FILE]". `usage` is for the message.
int invocation_check_count(const char *operands, size_t count, const char *usage);
// NULL if the flag was not given.
const char *flag_value(const struct invocation *invocation, const char *name);
bool has_flag(const struct invocation *invocation, const char *name);
// NULL if there are not that many.
const char *operand(const struct invocation *invocation, size_t index);

// help.c
#define HELP_INTRODUCTION                                                                                    \
    "picket confines a command, such as an AI agent, in the kernel, and records what it tried."
// NULL, with the error message set, if there is none of that name.
const struct command *command_named(const char *name);
// "picket", the name and the arguments. Returns a string to free.
char *help_usage(const struct command *command);
void help_print_overview(FILE *stream);
void help_print_command(const struct command *command);

// manual.c, reference.c and completion.c. Each prints to stdout.
void manual_print(void);
void reference_print(void);
void completion_print(void);
