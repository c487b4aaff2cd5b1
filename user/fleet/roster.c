#include "fleet/roster.h"

#include <sodium.h>
#include <sys/file.h>

#include "base/embed.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "fleet/credentials.h"
#include "fleet/names.h"

#define ROSTER_FILE "roster.json"
#define ROSTER_VERSION 1
#define MAX_ROSTER_BYTES (64 << 20)
#define SERIAL_DIGITS 16

EMBED(members, "packaging/nats/members.conf")
EMBED(host, "packaging/nats/host.conf")

char *roster_server_folder(const struct roster *roster, size_t server)
{
    return format_string("%s/server-%zu", roster->directory, server + 1);
}

char *roster_credentials_path(const struct roster *roster, const char *name)
{
    return format_string("%s/credentials/%s.json", roster->directory, name);
}

int roster_create(const char *directory, const strings *servers, struct roster *roster)
{
    roster->directory = directory;
    roster->json = json_object();
    json_set_count(roster->json, "v", ROSTER_VERSION);
    json_set_strings(roster->json, "servers", servers->items, servers->count);
    json_section(roster->json, "members");
    AUTO_FREE char *path = path_join(directory, AUTHORITY_FILE);
    TRY(pair_issue(NULL, PURPOSE_AUTHORITY, "picket fleet", NULL, &roster->authority));
    return pair_save(&roster->authority, path);
}

// What it holds is pasted into the servers' configuration.
static bool is_sound(const cJSON *json)
{
    const cJSON *member, *members = json_member(json, "members");
    cJSON_ArrayForEach(member, members) {
        const char *serial = json_string(member, "serial", "");
        if (!member->string || fleet_name_check(member->string) < 0 || strlen(serial) != SERIAL_DIGITS ||
            serial[strspn(serial, "0123456789abcdef")])
            return false;
    }
    return json_count(json, "v", 0) == ROSTER_VERSION && cJSON_IsObject(members) &&
           cJSON_GetArraySize(json_member(json, "servers"));
}

int roster_open(const char *directory, struct roster *roster)
{
    roster->directory = directory;
    AUTO_FREE char *path = path_join(directory, ROSTER_FILE);
    AUTO_FREE char *authority = path_join(directory, AUTHORITY_FILE);
    roster->lock = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (roster->lock >= 0 && flock(roster->lock, LOCK_EX) < 0)
        return fail_errno("cannot lock %s", directory);
    AUTO_BUFFER struct buffer text = {0};
    if (file_read(AT_FDCWD, path, MAX_ROSTER_BYTES, &text) < 0)
        return fail(ENOENT, "%s; name the directory that `picket fleet init` made", error_message());
    if (!is_sound(roster->json = cJSON_Parse(text.bytes)))
        return fail(EINVAL, "%s is damaged, or of a later version; restore it from a backup", path);
    return pair_load(authority, &roster->authority);
}

// The serial keeps a revoked certificate from working again when its name is given out anew.
static char *user_of(const cJSON *member)
{
    return format_string("picket://member/%s/%s", member->string, json_string(member, "serial", ""));
}

static int save_json(const cJSON *json, const char *path)
{
    AUTO_FREE char *text = must(cJSON_Print(json));
    AUTO_FREE char *whole = format_string("%s\n", text);
    return file_replace(path, whole, 0600);
}

static int write_credentials(const struct roster *roster, const cJSON *member)
{
    AUTO_FREE char *user = user_of(member);
    AUTO_FREE char *other_name = format_string("URI:%s", user);
    AUTO_PAIR struct identity_pair pair = {0};
    TRY(pair_issue(&roster->authority, PURPOSE_CLIENT, member->string, other_name, &pair));
    AUTO_STRINGS strings texts = {0};
    AUTO_JSON cJSON *json = json_object();
    json_set_count(json, "v", CREDENTIALS_VERSION);
    json_set_string(json, "name", member->string);
    json_copy_member(json, member, "role");
    json_copy_member(json, roster->json, "servers");
    json_set_string(json, "authority", strings_keep(&texts, pair_certificate_text(&roster->authority)));
    json_set_string(json, "certificate", strings_keep(&texts, pair_certificate_text(&pair)));
    json_set_string(json, "key", strings_keep(&texts, pair_key_text(&pair)));
    const char *path = strings_keep(&texts, roster_credentials_path(roster, member->string));
    TRY(directory_make(strings_keep(&texts, path_parent(path)), 0700));
    return save_json(json, path);
}

int roster_add(struct roster *roster, const char *name, bool is_admin)
{
    unsigned char random[SERIAL_DIGITS / 2];
    char serial[SERIAL_DIGITS + 1];
    randombytes_buf(random, sizeof random);
    cJSON *member = json_set(json_member(roster->json, "members"), name, json_object());
    json_set_string(member, "role", is_admin ? "admin" : "host");
    json_set_string(member, "serial", sodium_bin2hex(serial, sizeof serial, random, sizeof random));
    return write_credentials(roster, member);
}

bool roster_holds(const struct roster *roster, const char *name)
{
    return json_member(json_member(roster->json, "members"), name);
}

void roster_remove(struct roster *roster, const char *name)
{
    cJSON_DeleteItemFromObjectCaseSensitive(json_member(roster->json, "members"), name);
}

// `values` are pairs of a mark, such as "@NAME@", and what takes its place. They end with NULL.
static void fill_in(struct buffer *text, const char *form, const char *const *values)
{
    for (const char *at; (at = strchr(form, '@'));) {
        buffer_add(text, form, (size_t)(at - form));
        const char *const *value = values;
        while (*value && !text_starts_with(at, *value))
            value += 2;
        buffer_add_string(text, *value ? value[1] : "@");
        form = at + (*value ? strlen(*value) : 1);
    }
    buffer_add_string(text, form);
}

static void describe_members(const struct roster *roster, struct buffer *text)
{
    AUTO_BUFFER struct buffer admins = {0};
    AUTO_BUFFER struct buffer hosts = {0};
    const cJSON *member, *members = json_member(roster->json, "members");
    cJSON_ArrayForEach(member, members) {
        AUTO_FREE char *user = user_of(member);
        if (text_equal(json_string(member, "role", ""), "admin"))
            buffer_format(&admins, "      {user: \"%s\"}\n", user);
        else
            fill_in(&hosts, embedded_host,
                    (const char *[]){"@NAME@", member->string, "@USER@", user, "@SERIAL@",
                                     json_string(member, "serial", ""), NULL});
    }
    fill_in(text, embedded_members,
            (const char *[]){"@ADMINS@", buffer_text(&admins), "@HOSTS@", buffer_text(&hosts), NULL});
}

int roster_save(const struct roster *roster)
{
    AUTO_BUFFER struct buffer text = {0};
    describe_members(roster, &text);
    for (int server = 0; server < cJSON_GetArraySize(json_member(roster->json, "servers")); server++) {
        AUTO_FREE char *folder = roster_server_folder(roster, (size_t)server);
        AUTO_FREE char *path = path_join(folder, "members.conf");
        TRY(directory_make(folder, 0700));
        TRY(file_replace(path, text.bytes, 0644));
    }
    // Last, so that the same command can be given again after a failure.
    AUTO_FREE char *path = path_join(roster->directory, ROSTER_FILE);
    return save_json(roster->json, path);
}

void roster_free(struct roster *roster)
{
    json_free(&roster->json);
    pair_free(&roster->authority);
    close_descriptor(&roster->lock);
}
