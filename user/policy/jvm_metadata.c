#include "policy/jvm_metadata.h"

#include "base/json.h"
#include "base/text.h"

#define MAX_DEPTH 32
#define GRADLE_TYPE_MANAGED 3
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

static bool take_byte(struct span *rest, unsigned char *byte)
{
    if (!rest->length)
        return false;
    *byte = (unsigned char)*rest->start++;
    rest->length--;
    return true;
}

// Kryo writes the length plus one: six bits under the flags 0x80 and, if seven more follow, 0x40.
static bool take_string(struct span *rest, struct span *text)
{
    unsigned char low, high = 0;
    if (!take_byte(rest, &low) || !(low & 0x80) || ((low & 0x40) && !take_byte(rest, &high)))
        return false;
    size_t stored = (size_t)high << 6 | (low & 0x3f);
    *text = (struct span){rest->start, stored ? stored - 1 : 0};
    if (text->length > rest->length)
        return false;
    *rest = (struct span){rest->start + text->length, rest->length - text->length};
    return true;
}

// After a .pom's dependency come empty constraints, a classifier and its like, exclusions, a scope and a
// type.
static bool take_dependency_type(struct span *rest, unsigned char *type)
{
    static const char no_constraints[] = {'\x81', '\x81', 0, '\x80', 0, 0};
    if (rest->length < sizeof no_constraints ||
        memcmp(rest->start, no_constraints, sizeof no_constraints) != 0)
        return false;
    *rest = (struct span){rest->start + sizeof no_constraints, rest->length - sizeof no_constraints};
    unsigned char has_artifact, count, scope;
    struct span skipped;
    bool is_valid = take_byte(rest, &has_artifact) && has_artifact <= 1;
    for (int index = 0; is_valid && index < 4 * has_artifact; index++)
        is_valid = take_string(rest, &skipped);
    is_valid = is_valid && take_byte(rest, &count);
    for (int index = 0; is_valid && index < 2 * count; index++)
        is_valid = take_string(rest, &skipped);
    return is_valid && take_byte(rest, &scope) && take_byte(rest, type);
}

static bool is_name(struct span text)
{
    return text.length && text_is_plain(text.start, text.length);
}

// The format is Gradle's private one. So any three strings in a row count as a group, a name and a version,
// unless what follows is known to mean that they only set the version.
void jvm_metadata_scan_descriptor(const char *bytes, size_t length, struct jvm_needs *needs)
{
    for (const char *at = bytes; at < bytes + length;) {
        struct span rest = {at, (size_t)(bytes + length - at)}, group, name, version;
        at++;
        if (!take_string(&rest, &group) || !is_name(group) || !take_string(&rest, &name) || !is_name(name) ||
            !take_string(&rest, &version))
            continue;
        unsigned char type = 0;
        if (take_dependency_type(&rest, &type))
            at = rest.start;
        if (type != GRADLE_TYPE_MANAGED)
            strings_format(&needs->artifacts, "%.*s:%.*s", (int)group.length, group.start, (int)name.length,
                           name.start);
    }
}

void jvm_needs_free(struct jvm_needs *needs)
{
    strings_free(&needs->artifacts);
    strings_free(&needs->properties);
}
