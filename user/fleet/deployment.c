#include "fleet/deployment.h"

#include <sodium.h>
#include <sys/file.h>

#include "base/embed.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "fleet/credentials.h"

#define ROSTER_FILE "roster.json"
#define ROSTER_VERSION 1
#define MAX_ROSTER_BYTES (64 << 20)
#define SERIAL_DIGITS 16

EMBED(members, "packaging/nats/members.conf")
EMBED(host, "packaging/nats/host.conf")

struct deployment deployment;

char *deployment_server_folder(size_t server)
{
    return format_string("%s/server-%zu", deployment.directory, server + 1);
}

char *deployment_credentials_path(const char *name)
{
    return format_string("%s/credentials/%s.json", deployment.directory, name);
}

int deployment_create(const char *directory, const strings *servers)
{
    deployment.directory = directory;
    deployment.json = json_object();
    json_set_count(deployment.json, "v", ROSTER_VERSION);
    json_set_strings(deployment.json, "servers", servers->items, servers->count);
    deployment.members = json_section(deployment.json, "members");
    AUTO_FREE char *path = path_join(directory, AUTHORITY_FILE);
    TRY(pair_issue(NULL, NULL, "picket fleet", NULL, &deployment.authority));
    return pair_save(&deployment.authority, path);
}

// What it holds is pasted into the servers' configuration.
static bool is_valid(const cJSON *json)
{
    const cJSON *members = json_member(json, "members");
    json_each(member, members) {
        const char *serial = json_string(member, "serial", "");
        if (!member->string || fleet_name_check(member->string) < 0 || strlen(serial) != SERIAL_DIGITS ||
            serial[strspn(serial, "0123456789abcdef")])
            return false;
    }
    return json_count(json, "v", 0) == ROSTER_VERSION && cJSON_IsObject(members) &&
           cJSON_GetArraySize(json_member(json, "servers"));
}

int deployment_open(const char *directory)
{
    deployment.directory = directory;
    AUTO_FREE char *path = path_join(directory, ROSTER_FILE);
    AUTO_FREE char *authority = path_join(directory, AUTHORITY_FILE);
    int lock = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock >= 0 && flock(lock, LOCK_EX) < 0)
        return fail_errno("cannot lock %s", directory);
    AUTO_BUFFER struct buffer text = {0};
    if (file_read(AT_FDCWD, path, MAX_ROSTER_BYTES, &text) < 0)
        return fail(ENOENT, "%s; name the directory that `picket fleet init` made", error_message());
    if (!is_valid(deployment.json = cJSON_Parse(text.bytes)))
        return fail(EINVAL, "%s is damaged, or of a later version; restore it from a backup", path);
    deployment.members = json_member(deployment.json, "members");
    return pair_load(authority, &deployment.authority);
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

static int write_credentials(const cJSON *member)
{
    AUTO_FREE char *user = user_of(member);
    AUTO_FREE char *other_name = format_string("URI:%s", user);
    AUTO_PAIR struct identity_pair pair = {0};
    TRY(pair_issue(&deployment.authority, PURPOSE_CLIENT, member->string, other_name, &pair));
    AUTO_STRINGS strings texts = {0};
    AUTO_JSON cJSON *json = json_object();
    json_set_count(json, "v", CREDENTIALS_VERSION);
    json_set_string(json, "name", member->string);
    json_copy_member(json, member, "role");
    json_copy_member(json, deployment.json, "servers");
    json_set_string(json, "authority",
                    strings_keep(&texts, pair_text(&deployment.authority, PAIR_CERTIFICATE)));
    json_set_string(json, "certificate", strings_keep(&texts, pair_text(&pair, PAIR_CERTIFICATE)));
    json_set_string(json, "key", strings_keep(&texts, pair_text(&pair, PAIR_KEY)));
    const char *path = strings_keep(&texts, deployment_credentials_path(member->string));
    TRY(directory_make(strings_keep(&texts, path_parent(path)), 0700));
    return save_json(json, path);
}

int deployment_add(const char *name, bool is_admin)
{
    unsigned char random[SERIAL_DIGITS / 2];
    char serial[SERIAL_DIGITS + 1];
    randombytes_buf(random, sizeof random);
    cJSON *member = json_set(deployment.members, name, json_object());
    json_set_string(member, "role", is_admin ? "admin" : "host");
    json_set_string(member, "serial", sodium_bin2hex(serial, sizeof serial, random, sizeof random));
    return write_credentials(member);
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

static void describe_members(struct buffer *text)
{
    AUTO_BUFFER struct buffer admins = {0};
    AUTO_BUFFER struct buffer hosts = {0};
    json_each(member, deployment.members) {
        AUTO_FREE char *user = user_of(member);
        if (text_equal(json_string(member, "role", ""), "admin"))
            buffer_format(&admins, "      {user: \"%s\"}\n", user);
        else
            fill_in(&hosts, embedded_host,
                    STRINGS("@NAME@", member->string, "@USER@", user, "@SERIAL@",
                            json_string(member, "serial", "")));
    }
    fill_in(text, embedded_members,
            STRINGS("@ADMINS@", buffer_text(&admins), "@HOSTS@", buffer_text(&hosts)));
}

int deployment_save(void)
{
    AUTO_BUFFER struct buffer text = {0};
    describe_members(&text);
    for (int server = 0; server < cJSON_GetArraySize(json_member(deployment.json, "servers")); server++) {
        AUTO_FREE char *folder = deployment_server_folder((size_t)server);
        AUTO_FREE char *path = path_join(folder, "members.conf");
        TRY(directory_make(folder, 0700));
        TRY(file_replace(path, text.bytes, 0644));
    }
    // Last, so that the same command can be given again after a failure.
    AUTO_FREE char *path = path_join(deployment.directory, ROSTER_FILE);
    return save_json(deployment.json, path);
}
