#include <ctype.h>

#include "base/error.h"
#include "base/text.h"
#include "cli/command.h"

const char *flag_value(const struct invocation *invocation, const char *name)
{
    each_given(given, invocation, name)
        return given->value;
    return NULL;
}

bool has_flag(const struct invocation *invocation, const char *name)
{
    each_given(given, invocation, name)
        return true;
    return false;
}

const char *operand(const struct invocation *invocation, size_t index)
{
    return index < invocation->operands.count ? invocation->operands.items[index] : NULL;
}

// Its value may follow at once, as in -k8.
static bool is_short_flag(const struct flag *flag, const char *word)
{
    return !flag->name[1] && word[1] == flag->name[0] && !isalpha((unsigned char)word[2]);
}

static const struct flag *find_flag(const struct command *command, const char *word)
{
    each_flag(flag, command)
        if (is_short_flag(flag, word))
            return flag;
    AUTO_FREE char *name = must(strndup(word + strspn(word, "-"), 100));
    name[strcspn(name, "=")] = '\0';
    const struct flag *nearest = NULL;
    each_flag(flag, command)
        if (!nearest || text_distance(name, flag->name) < text_distance(name, nearest->name))
            nearest = flag;
    if (nearest && nearest->name[1] && text_equal(nearest->name, name) && text_starts_with(word, "--"))
        return nearest;
    if (nearest && text_distance(name, nearest->name) <= 2)
        error_set("%s has no option %.100s; did you mean %s%s?", command->name, word, flag_dashes(nearest),
                  nearest->name);
    else
        error_set("%s has no option %.100s; see `picket %s --help`", command->name, word, command->name);
    return NULL;
}

// Returns how many words it took.
static int parse_flag(const struct command *command, char **words, struct invocation *invocation)
{
    const struct flag *flag = find_flag(command, words[0]);
    if (!flag)
        return -EINVAL;
    const char *rest = flag->name[1] ? strchrnul(words[0], '=') : words[0] + 2;
    const char *joined = *rest ? rest + (*rest == '=') : NULL;
    const char *value = joined ? joined : flag->value ? words[1] : NULL;
    if (flag->value && (!value || !*value || (!joined && text_starts_with(value, "--"))))
        return fail(EINVAL, "%s%s needs a value (%s)", flag_dashes(flag), flag->name, flag->value);
    if (!flag->value && value)
        return fail(EINVAL, "%s%s takes no value", flag_dashes(flag), flag->name);
    if (!flag->repeats && has_flag(invocation, flag->name))
        return fail(EINVAL, "%s%s is given twice", flag_dashes(flag), flag->name);
    vector_push(&invocation->flags, {flag, value});
    return flag->value && !joined ? 2 : 1;
}

int invocation_check_count(const char *operands, size_t count, const char *usage)
{
    // The leading words in capitals are required. Each later word is optional.
    size_t least = 0, most = 0;
    AUTO_FREE char *words = copy_string(operands);
    for (char *rest = words, *word; (word = strsep(&rest, " "));) {
        if (!*word || text_equal(word, "--"))
            continue;
        least += least == most && isupper((unsigned char)*word);
        most++;
    }
    if (count < least || (count > most && !strstr(operands, "...")))
        return fail(EINVAL, "too %s arguments; usage: %s", count < least ? "few" : "many", usage);
    return 0;
}

int invocation_parse(const struct command *command, char **words, struct invocation *invocation)
{
    for (bool takes_flags = true; *words;) {
        int taken = 1;
        if (!takes_flags || **words != '-' || !(*words)[1]) {
            vector_push(&invocation->operands, *words);
            takes_flags &= !command->takes_command;
        } else if (text_equal(*words, "--")) {
            takes_flags = false;
            while (words[1 + invocation->operands_after_dashes])
                invocation->operands_after_dashes++;
        } else if (text_equal(*words, "--help") || text_equal(*words, "-h")) {
            invocation->wants_help = true;
            return 0;
        } else {
            TRY(taken = parse_flag(command, words, invocation));
        }
        words += taken;
    }
    vector_push(&invocation->operands, NULL);
    invocation->operands.count--; // The NULL is not counted.
    AUTO_FREE char *usage = help_usage(command);
    TRY(invocation_check_count(command->operands, invocation->operands.count, usage));
    vector_each(given, &invocation->flags)
        if (given->flag->needs && !has_flag(invocation, given->flag->needs))
            return fail(EINVAL, "--%s goes with --%s", given->flag->name, given->flag->needs);
    return 0;
}
