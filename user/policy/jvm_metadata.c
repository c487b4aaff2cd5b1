#include "policy/jvm_metadata.h"

#include "base/json.h"
#include "base/text.h"

#define MAX_DEPTH 32
#define BLANKS " \t\r\n"

struct span {
    const char *start;
    size_t length;
};

// An open element, with the texts of those children that have been closed.
struct element {
    struct span name, group, artifact, scope, packaging;
    const char *content;
    bool is_managed; // It lies in <dependencyManagement>.
    bool is_for_build;
};

struct pom {
    struct element open[MAX_DEPTH];
    size_t depth; // May exceed MAX_DEPTH.
    struct span parent_group;
    strings needed;
    strings inherited; // Needed only by a project that has this as its parent.
    struct jvm_needs *needs;
};

static bool is(struct span span, const char *text)
{
    return span.length == strlen(text) && memcmp(span.start, text, span.length) == 0;
}

// Returns a string to free.
static char *copy_span(struct span span)
{
    return must(strndup(span.length ? span.start : "", span.length));
}

static struct span first_word(const char *content)
{
    content += strspn(content, BLANKS);
    return (struct span){content, strcspn(content, BLANKS "<")};
}

char *jvm_metadata_substitute(const char *text, const char *name, const char *value)
{
    AUTO_FREE char *reference = format_string("${%s}", name);
    const char *at = strstr(text, reference);
    return at ? format_string("%.*s%s%s", (int)(at - text), text, value, at + strlen(reference)) : NULL;
}

static void open_element(struct pom *pom, struct span name, const char *content)
{
    if (pom->depth++ >= MAX_DEPTH)
        return;
    const struct element *outer = pom->depth > 1 ? &pom->open[pom->depth - 2] : &(struct element){0};
    pom->open[pom->depth - 1] = (struct element){
        .name = name,
        .content = content,
        .is_managed = outer->is_managed || is(name, "dependencyManagement"),
        .is_for_build = outer->is_for_build || is(name, "build") || is(name, "reporting"),
    };
}

// Any element with coordinates counts, since plugins' settings name artifacts in elements of their own.
static void take_artifact(struct pom *pom, const struct element *element)
{
    bool is_relocation = is(element->name, "relocation");
    if (is(element->name, "exclusion") || (element->is_managed && !is(element->scope, "import")) ||
        !(is_relocation || (element->group.length && element->artifact.length)))
        return;
    AUTO_FREE char *group = copy_span(element->group);
    AUTO_FREE char *name = copy_span(element->artifact);
    strings_format(element->is_for_build || is(element->scope, "test") ? &pom->inherited : &pom->needed,
                   "%s:%s", *group ? group : "${project.groupId}", *name ? name : "${project.artifactId}");
}

static void close_element(struct pom *pom)
{
    if (!pom->depth || --pom->depth >= MAX_DEPTH || !pom->depth)
        return;
    const struct element *element = &pom->open[pom->depth];
    struct element *outer = &pom->open[pom->depth - 1];
    struct span text = first_word(element->content);
    if (is(outer->name, "properties") && text.length)
        strings_format(&pom->needs->properties, "%.*s=%.*s", (int)element->name.length, element->name.start,
                       (int)text.length, text.start);
    else if (is(element->name, "groupId"))
        outer->group = text;
    else if (is(element->name, "artifactId"))
        outer->artifact = text;
    else if (is(element->name, "scope"))
        outer->scope = text;
    else if (is(element->name, "packaging"))
        outer->packaging = text;
    else
        take_artifact(pom, element);
    if (pom->depth == 1 && is(element->name, "parent"))
        pom->parent_group = element->group;
}

// Returns where the markup at `at` ends, or NULL.
static const char *scan_markup(struct pom *pom, const char *at)
{
    if (text_starts_with(at, "<!--"))
        return strstr(at, "-->");
    if (text_starts_with(at, "<![CDATA["))
        return strstr(at, "]]>");
    const char *end = strchr(at, '>');
    if (end && at[1] == '/')
        close_element(pom);
    else if (end && at[1] != '?' && at[1] != '!' && end[-1] != '/')
        open_element(pom, (struct span){at + 1, strcspn(at + 1, BLANKS ">")}, end + 1);
    return end;
}

static void add_with_own_names(const struct pom *pom, const strings *artifacts)
{
    const struct element *project = &pom->open[0];
    AUTO_FREE char *parent_group = copy_span(pom->parent_group);
    AUTO_FREE char *group = copy_span(project->group.length ? project->group : pom->parent_group);
    AUTO_FREE char *name = copy_span(project->artifact);
    const char *const own[][2] = {{"project.groupId", group},
                                  {"pom.groupId", group},
                                  {"groupId", group},
                                  {"project.parent.groupId", parent_group},
                                  {"parent.groupId", parent_group},
                                  {"project.artifactId", name},
                                  {"pom.artifactId", name}};
    vector_each(artifact, artifacts) {
        char *text = copy_string(*artifact);
        for (size_t index = 0; index < ARRAY_LENGTH(own) && strchr(text, '$'); index++) {
            char *replaced = jvm_metadata_substitute(text, own[index][0], own[index][1]);
            if (replaced) {
                free(text);
                text = replaced;
            }
        }
        strings_keep(&pom->needs->artifacts, text);
    }
}

void jvm_metadata_scan_pom(const char *text, struct jvm_needs *needs)
{
    struct pom pom = {.needs = needs};
    while (text && (text = strchr(text, '<')))
        text = scan_markup(&pom, text);
    add_with_own_names(&pom, &pom.needed);
    if (is(pom.open[0].packaging, "pom"))
        add_with_own_names(&pom, &pom.inherited);
    strings_free(&pom.needed);
    strings_free(&pom.inherited);
}

static void take_module(const cJSON *named, struct jvm_needs *needs)
{
    if (named)
        strings_format(&needs->artifacts, "%s:%s", json_string(named, "group", ""),
                       json_string(named, "module", ""));
}

void jvm_metadata_scan_module(const char *text, struct jvm_needs *needs)
{
    AUTO_JSON cJSON *module = cJSON_Parse(text);
    json_each(variant, json_member(module, "variants")) {
        take_module(json_member(variant, "available-at"), needs);
        json_each(dependency, json_member(variant, "dependencies"))
            take_module(dependency, needs);
    }
}

void jvm_needs_free(struct jvm_needs *needs)
{
    strings_free(&needs->artifacts);
    strings_free(&needs->properties);
}
