// Showing bundles.
#include "base/error.h"
#include "base/terminal.h"
#include "fleet/admin.h"
#include "fleet/bundle_log.h"

static cJSON *summarise_release(const struct bundle *bundle, const cJSON *release)
{
    const char *hash = json_string(release, "content", "");
    cJSON *summary = json_object();
    json_copy_member(summary, release, "release");
    json_set_string(summary, "policyHash", hash);
    json_copy_member(summary, release, "labels");
    json_set(summary, "percent",
             cJSON_CreateNumber((double)json_count(release, "share", 0) * 100 / WHOLE_SHARE));
    json_copy_member(summary, release, "audit");
    AUTO_FREE char *scope = release_describe_scope(release);
    json_set_string(summary, "reach", scope);
    AUTO_STRINGS strings names = {0};
    json_each(policy, json_member(bundle_content(bundle, hash), "policies"))
        strings_add(&names, policy->string ? policy->string : "");
    json_set_strings(summary, "policies", names.items, names.count);
    return summary;
}

cJSON *bundle_summarise(const struct bundle *bundle)
{
    cJSON *summary = json_object();
    json_set_count(summary, "bundle", bundle->number);
    json_set_string(summary, "digest", bundle->digest);
    json_set_string(summary, "created", json_string(bundle->json, "created", NULL));
    json_set_string(summary, "by", json_string(bundle->json, "by", NULL));
    json_set_string(summary, "action", json_string(bundle->json, "action", NULL));
    cJSON *list = json_set_array(summary, "releases");
    json_each(release, json_member(bundle->json, "releases"))
        json_append(list, summarise_release(bundle, release));
    return summary;
}

void bundle_print_releases(const cJSON *summary)
{
    const cJSON *releases = json_member(summary, "releases");
    json_each(release, releases) {
        AUTO_FREE char *names = json_command_line(release, "policies");
        print_line(stdout, "  %.12s  release %lld, %s%s%s%s", json_string(release, "policyHash", ""),
                   json_count(release, "release", 0), json_string(release, "reach", ""),
                   release == releases->child ? "" : " that none above is enforced on",
                   *names ? "; named policies: " : "", names);
    }
    if (!cJSON_GetArraySize(releases))
        print_line(stdout, "  no ceiling, and no named policies");
}

static void add_row(strings *cells, const cJSON *summary)
{
    const cJSON *newest = cJSON_GetArrayItem(json_member(summary, "releases"), 0);
    const char *fault = json_string(summary, "fault", NULL);
    strings_keep(cells, fault ? copy_string("?") : format_string("%lld", json_count(summary, "bundle", 0)));
    strings_format(cells, "%.19s", json_string(summary, "created", "-"));
    strings_add(cells, json_string(summary, "by", "-"));
    strings_add(cells, json_string(summary, "action", "-"));
    strings_keep(cells, newest ? format_string("%.12s %s", json_string(newest, "policyHash", ""),
                                               json_string(newest, "reach", ""))
                               : copy_string(fault ? fault : "none"));
}

int fleet_history(const struct fleet_args *args)
{
    TRY(bundle_log_open(args, false));
    AUTO_JSON cJSON *list = json_array();
    AUTO_STRINGS strings cells = {0};
    vector_each(entry, &bundle_log.entries) {
        cJSON *summary = entry->fault ? json_object() : bundle_summarise(&entry->bundle);
        json_set_string(summary, "fault", entry->fault);
        json_append(list, summary);
        add_row(&cells, summary);
    }
    if (args_value(args, "json"))
        json_print(list);
    else
        print_table(STRINGS("BUNDLE", "CREATED (UTC)", "BY", "ACTION", "NEWEST RELEASE"), &cells);
    return 0;
}
