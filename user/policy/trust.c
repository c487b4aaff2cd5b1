#include "policy/trust.h"

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "policy/anchor.h"

void trust_say_replaced(const char *directory)
{
    AUTO_FREE char *word = text_for_shell(directory);
    say("the grants and the trust in " TEAM_POLICY_NAME " that were saved for %s are not used, as another "
        "directory has taken its place; to forget them: picket revoke --all --workspace %s",
        directory, word);
}

static int load_from(const char *directory, const char *start, const cJSON *trusted, struct policy *policy)
{
    AUTO_FREE char *file = path_join(directory, TEAM_POLICY_NAME), *word = text_for_shell(directory);
    AUTO_READING struct reading reading = {.trusted = trusted};
    int result = extends_read(file, &reading);
    if (result == -ESTALE) {
        bool is_there = access(file, F_OK) == 0;
        say("%s was trusted but is not used, as %s; to %s it: picket trust%s --workspace %s", file,
            error_message(), is_there ? "review" : "forget", is_there ? "" : " --revoke", word);
        return 0;
    }
    TRY(result);
    if (!text_equal(directory, start))
        anchor_document(reading.document, directory);
    TRY(reading_to_policy(&reading, file, policy));
    return 1;
}

// By the store alone: a sandbox could end a search of the repository early, with a .git of its own.
int trust_load(const struct store *store, const char *start, strings *settled, struct policy *policy)
{
    AUTO_STRINGS strings directories = {0};
    store_list_above(start, store->path ? "/" : start, &directories);
    vector_each(directory, &directories) {
        AUTO_JSON cJSON *record = NULL;
        int found = store_read(store, *directory, &record);
        TRY(found);
        const cJSON *trusted = json_member(record, "trusted");
        if (found != STORE_REPLACED_TRUSTED && !json_first(trusted))
            continue;
        strings_add(settled, *directory);
        if (!trusted)
            trust_say_replaced(*directory);
        int loaded = trusted ? load_from(*directory, start, trusted, policy) : 0;
        if (loaded)
            return loaded;
    }
    return 0;
}

void trust_say_untrusted(const char *start, const char *top, const strings *settled)
{
    AUTO_STRINGS strings directories = {0};
    store_list_above(start, top, &directories);
    vector_each(directory, &directories) {
        AUTO_FREE char *file = path_join(*directory, TEAM_POLICY_NAME);
        struct stat status;
        if (strings_contain(settled, *directory) || lstat(file, &status) < 0)
            continue;
        AUTO_FREE char *word = text_for_shell(*directory);
        say("%s is not used, as you have not trusted it; to review it: picket trust --workspace %s", file,
            word);
    }
}

void trust_say_bypassed(const struct store *store, const char *as_typed, const char *start)
{
    AUTO_STRINGS strings directories = {0};
    AUTO_FREE char *leads_to = store->path && !text_equal(as_typed, start) ? realpath(as_typed, NULL) : NULL;
    if (leads_to && text_equal(leads_to, start) && !strstr(as_typed, "/.."))
        store_list_above(as_typed, "/", &directories);
    vector_each(directory, &directories) {
        AUTO_FREE char *resolved = realpath(*directory, NULL);
        AUTO_JSON cJSON *record = NULL;
        if (!resolved || path_is_within(start, resolved) || store_read(store, resolved, &record) < 0 ||
            !json_member(record, "trusted"))
            continue;
        say("%s/" TEAM_POLICY_NAME " is not used, as a symlink leads from %s to %s", resolved, as_typed,
            start);
        return;
    }
}
