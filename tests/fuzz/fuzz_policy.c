// A policy's text, through the parser, the compiler and the matcher.
#include "fuzz.h"

#include "policy/source.h"
#include "remedy/policy_text.h"

// `init` and `suggest` print policies, which have to read back as they were.
static void check_printing(const cJSON *document)
{
    AUTO_FREE char *text = policy_text(document);
    AUTO_JSON cJSON *again = NULL;
    require(succeeds(source_parse("printed.json", text, strlen(text), &again)));
    require(cJSON_Compare(document, again, true));
}

void fuzz_one(char *text, size_t length)
{
    cJSON *document = NULL;
    AUTO_PLAN struct plan plan = {0};
    if (!succeeds(source_parse("policy.json", text, length, &document)) ||
        !succeeds(policy_from_document(document, "policy.json", "", ORIGIN_USER, &plan.policy)))
        return;
    check_printing(document);
    fuzz_place(&plan);
    // The baseline is the same for every input, and would take most of the time.
    plan.policy.switches[SWITCH_NO_BASELINE] |= length % 16 != 0;
    require(succeeds(profiles_load_recorded(NULL, &plan.profiles)));
    if (!succeeds(plan_compile(&plan, NULL)))
        return;
    fuzz_ask(plan_rules(&plan));
    require(query_path(plan_rules(&plan), "/var/lib/picket/log", PK_KIND_DIRECTORY, true).class !=
            PK_ALLOWED);
}
