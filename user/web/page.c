#include "web/page.h"

#include <sodium.h>

#include "base/embed.h"
#include "base/files.h"
#include "base/text.h"
#include "control/web_protocol.h"
#include "web/view.h"

#define SAVED_BYTES (4 << 20)

#define EACH_SCRIPT(apply)                                                                                   \
    apply(text) apply(filter) apply(saved) apply(charts) apply(sandboxes) apply(events) apply(main)
#define EMBED_SCRIPT(name) EMBED(name, "dashboards/page/" #name ".js")
#define LIST_SCRIPT(name) embedded_##name,

EMBED(body, "dashboards/page/body.html")
EMBED(style, "dashboards/page/style.css")
EMBED(library, "chart.min.js") // The Makefile copies it from Debian's package.
EACH_SCRIPT(EMBED_SCRIPT)

static const char *const scripts[] = {embedded_library, EACH_SCRIPT(LIST_SCRIPT)};

static void add_hash(struct buffer *policy, const char *text)
{
    unsigned char hash[crypto_hash_sha256_BYTES];
    char spelt[sodium_base64_ENCODED_LEN(sizeof hash, sodium_base64_VARIANT_ORIGINAL)];
    crypto_hash_sha256(hash, (const unsigned char *)text, strlen(text));
    buffer_format(policy, " 'sha256-%s'",
                  sodium_bin2base64(spelt, sizeof spelt, hash, sizeof hash, sodium_base64_VARIANT_ORIGINAL));
}

char *page_policy(bool is_served)
{
    struct buffer policy = {0};
    buffer_add_string(&policy, "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; "
                               "require-trusted-types-for 'script'; style-src");
    add_hash(&policy, embedded_style);
    buffer_add_string(&policy, "; script-src");
    for (size_t index = 0; index < ARRAY_LENGTH(scripts); index++)
        add_hash(&policy, scripts[index]);
    buffer_add_string(&policy, is_served ? "; connect-src 'self'; frame-ancestors 'none'" : "");
    return buffer_take(&policy);
}

// JSON has "<" only inside strings. Without one, nothing can end the element or open a comment.
static void add_saved(struct buffer *html, const char *json)
{
    buffer_add_string(html, "<script id=\"saved\" type=\"application/json\">");
    for (const char *bracket; (bracket = strchr(json, '<')); json = bracket + 1) {
        buffer_add(html, json, (size_t)(bracket - json));
        buffer_add_string(html, "\\u003c");
    }
    buffer_format(html, "%s</script>\n", json);
}

void page_write(struct buffer *html, const char *saved)
{
    buffer_add_string(html, "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n");
    AUTO_FREE char *policy = page_policy(false);
    if (saved)
        buffer_format(html, "<meta http-equiv=\"Content-Security-Policy\" content=\"%s\">\n", policy);
    buffer_format(html, "<style>%s</style>\n%s", embedded_style, embedded_body);
    if (saved)
        add_saved(html, saved);
    for (size_t index = 0; index < ARRAY_LENGTH(scripts); index++)
        buffer_format(html, "<script>%s</script>\n", scripts[index]);
}

// The shape is Saved in dashboards/page/types.js.
static void add_store(cJSON *saved, const struct store *store)
{
    json_set_count(saved, "summed", (long long)store->summed);
    json_set_count(saved, "sumWidth", store->sum_width_us);
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        cJSON *labels = json_set_array(json_section(saved, "labels"), field_names[field]);
        for (uint32_t number = 0; number < intern_count(&store->labels[field]); number++)
            json_append(labels, store_label_json(store, field, number));
    }
    cJSON *rows = json_set_array(saved, "rows");
    vector_each(row, &store->rows) {
        double numbers[7 + FIELD_COUNT] = {(double)row->time_us, row->count, (double)row->seq, row->pid,
                                           row->outcome,         row->mark,  row->is_sum};
        for (enum field field = 0; field < FIELD_COUNT; field++)
            numbers[7 + field] = row->labels[field];
        json_append(rows, cJSON_CreateDoubleArray(numbers, ARRAY_LENGTH(numbers)));
    }
}

int page_print_report(void)
{
    static struct feed feed;
    feed_init(&feed);
    while (feed_read(&feed))
        continue;
    // picket gave up, and says why.
    if (!text_equal(json_string(feed.status, "state", ""), WEB_COMPLETE))
        return 0;
    AUTO_JSON cJSON *saved = json_object();
    json_set(saved, "overview", view_make(&feed, &(struct web_filter){0}));
    if (store_bytes(&feed.store) > SAVED_BYTES)
        store_fold(&feed.store, SAVED_BYTES);
    store_sort(&feed.store);
    add_store(saved, &feed.store);
    AUTO_FREE char *json = json_text(saved);
    AUTO_BUFFER struct buffer html = {0};
    page_write(&html, json);
    return descriptor_write(STDOUT_FILENO, html.bytes, html.length);
}
