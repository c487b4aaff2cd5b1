#include "explain/predict.h"

#include "base/files.h"
#include "base/text.h"
#include "event/vocabulary.h"
#include "policy/resolve.h"

void prediction_set(struct prediction *prediction, enum pk_op op, const char *target, struct verdict verdict)
{
    cJSON *record = verdict_to_json(&verdict);
    json_set_string(record, "response", verdict.response ? response_name(verdict.response) : NULL);
    json_set_string(record, "type", op_type(op));
    json_set_string(record, "op", op_name(op));
    json_set_string(record, "target", target);
    json_set_string(record, "review", verdict.needs_review ? "needed" : NULL);
    if (verdict.quiet && verdict.class)
        json_set_bool(record, "quiet", true);
    prediction_free(prediction);
    *prediction = (struct prediction){verdict, record};
}

void prediction_free(struct prediction *prediction)
{
    json_free(&prediction->record);
}

char *predictor_resolve(const struct predictor *predictor, const char *path)
{
    char *resolved = copy_string(*path == '/' ? "/" : predictor->directory);
    AUTO_FREE char *components = copy_string(path);
    for (char *rest = components, *name; (name = strsep(&rest, "/"));) {
        if (!*name || text_equal(name, "."))
            continue;
        char *next = text_equal(name, "..") ? path_parent(resolved) : path_join(resolved, name);
        free(resolved);
        resolved = next;
        struct stat status;
        if (predictor_stat(predictor, next, &status) && S_ISLNK(status.st_mode)) {
            resolved = resolve_path(&(struct resolve_options){0}, next);
            free(next);
        }
    }
    return resolved;
}

bool predictor_stat(const struct predictor *predictor, const char *path, struct stat *status)
{
    const struct plan *plan = predictor->plan;
    return (strings_contain(&plan->context.scratch, path) || !plan_hides(plan, path)) &&
           lstat(path, status) == 0;
}
