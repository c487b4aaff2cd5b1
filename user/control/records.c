#include "control/records.h"

#include "base/error.h"
#include "base/text.h"
#include "control/client.h"

int records_visit(struct log_place *place, bool fresh, struct log_visitor *visitor)
{
    for (bool more = true; more; fresh = false) {
        AUTO_MESSAGE struct message request = message_request("log");
        AUTO_MESSAGE struct message reply = {0};
        json_set_string(request.body, "sandbox", place->sandbox);
        json_set_count(request.body, "after", place->after);
        json_set_bool(request.body, "fresh", fresh);
        json_set_string(request.body, "startsCalled", place->starts_called);
        json_set_bool(request.body, "skipsBulk", place->skips_bulk);
        json_set_bool(request.body, "ownChanges", place->own_changes);
        TRY(client_call(&request, &reply));
        log_visit_lines(reply.payload.bytes, reply.payload.length, visitor);
        place->after = json_count(reply.body, "after", 0);
        more = json_is_true(reply.body, "more");
    }
    return 0;
}

struct search {
    const char *name;
    char *id;
};

static void match_start(const cJSON *record, const char *line, void *context)
{
    struct search *search = context;
    const char *id = json_string(record, "sandbox", "");
    if (record_is(record, "sandbox", "start") &&
        (text_equal(id, search->name) || text_equal(json_string(record, "name", ""), search->name))) {
        free(search->id);
        search->id = copy_string(id);
    }
}

static int find_ended(const char *name, struct log_place *place)
{
    struct search search = {.name = name};
    int result = records_visit(&(struct log_place){.starts_called = name}, false,
                               &(struct log_visitor){match_start, &search});
    place->sandbox = search.id;
    if (result == 0 && !search.id)
        return fail(ENOENT, "the log has no sandbox \"%.100s\" of yours; `picket ps` lists the live ones",
                    name);
    return result;
}

int records_find_live(const char *name, struct log_place *place)
{
    AUTO_MESSAGE struct message reply = {0};
    TRY(client_ask("describe", name, &reply));
    *place = (struct log_place){json_raw_string(reply.body, "id"), json_count(reply.body, "logAfter", 0)};
    return 0;
}

int records_find(const char *name, struct log_place *place)
{
    *place = (struct log_place){0};
    TRY(client_require_outside());
    int result = name ? records_find_live(name, place) : 0;
    return result == -EREMOTE ? find_ended(name, place) : result;
}

void log_place_free(struct log_place *place)
{
    free(TAKE(place->sandbox));
}
