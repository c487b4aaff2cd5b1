#include "policy/faults.h"

#include <sodium.h>

#include "base/error.h"
#include "base/text.h"
#include "policy/keys.h"
#include "policy/source.h"

#define RULE_PREFIX "faults["
#define MAX_FIRST 1000000000

// 0 if there is none of that name.
static int errno_named(const char *name)
{
    // The C library knows each number by one name only.
    if (text_equal(name, "EWOULDBLOCK"))
        return EAGAIN;
    if (text_equal(name, "ENOTSUP"))
        return EOPNOTSUPP;
    for (int number = 1; number <= PK_MAX_FAULT_ERRNO; number++)
        if (strerrorname_np(number) && text_equal(strerrorname_np(number), name))
            return number;
    return 0;
}

static int check_errno(const char *file, const cJSON *fault)
{
    const cJSON *member = json_member(fault, "errno");
    int number = errno_named(json_string(fault, "errno", ""));
    if (!number)
        return source_reject(file, member ? member : fault,
                             "a fault's \"errno\" must be the name of one, such as \"ETIMEDOUT\" or \"EIO\"");
    bool is_retried = json_member(fault, "command")
                          ? number == ENOEXEC
                          : json_member(fault, "path") && (number == ESTALE || number == ECHILD);
    return is_retried ? source_reject(file, member,
                                      "the kernel or the shell answers %s by trying again in another way, so "
                                      "the program would not see it; choose another errno",
                                      member->valuestring)
                      : 0;
}

static int check_frequency(const char *file, const cJSON *fault)
{
    const cJSON *rate = json_member(fault, "rate"), *first = json_member(fault, "first");
    if (!rate == !first)
        return source_reject(file, fault, "a fault needs exactly one of \"rate\" and \"first\"");
    if (rate && !(cJSON_IsNumber(rate) && rate->valuedouble >= 0 && rate->valuedouble <= 1))
        return source_reject(file, rate, "a fault's \"rate\" must be a number from 0 to 1, such as 0.3");
    long long count = json_count(fault, "first", 0);
    if (first && (count < 1 || count > MAX_FIRST || (double)count != first->valuedouble))
        return source_reject(file, first, "a fault's \"first\" must be a whole number from 1 to %d",
                             MAX_FIRST);
    return 0;
}

int faults_read(struct policy *policy, const cJSON *value)
{
    if (!cJSON_IsArray(value))
        return source_reject(policy->file, value, "\"faults\" must be a list of objects, in [ ]");
    int index = 0;
    json_each(fault, value) {
        if (index == PK_MAX_FAULTS)
            return source_reject(policy->file, fault, "more than the limit of %d faults", PK_MAX_FAULTS);
        TRY(source_check_object(policy->file, fault, "a fault",
                                STRINGS("path", "command", "connect", "errno", "rate", "first")));
        AUTO_FREE char *rule = format_string(RULE_PREFIX "%d]", index++);
        TRY(target_read(policy, fault, "a fault", rule, LIST_FAULT_PATHS));
        TRY(check_errno(policy->file, fault));
        TRY(check_frequency(policy->file, fault));
    }
    return 0;
}

bool faults_exist(const struct policy *policy)
{
    return policy->lists[LIST_FAULT_PATHS].count || policy->lists[LIST_FAULT_COMMANDS].count ||
           policy->lists[LIST_FAULT_DESTINATIONS].count;
}

bool fault_describe(const struct entry *entry, uint32_t seed, struct pk_fault *fault)
{
    if (!text_starts_with(entry->rule, RULE_PREFIX))
        return false;
    const cJSON *rate = json_member(entry->value, "rate");
    *fault = (struct pk_fault){
        .first = (__u32)json_count(entry->value, "first", 0),
        .chance = rate ? (__u32)(rate->valuedouble * PK_CERTAINTY) : 0,
        .seed = seed,
        .index = (__u16)source_index(entry->value),
        .error = (__u16)errno_named(json_string(entry->value, "errno", "")),
    };
    AUTO_FREE char *text = json_text(entry->value);
    unsigned char hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(hash, (const unsigned char *)text, strlen(text));
    memcpy(&fault->identity, hash, sizeof fault->identity);
    return true;
}
