#include "policy/tools.h"

#include <fnmatch.h>
#include <math.h>

#include "base/error.h"
#include "base/text.h"
#include "policy/source.h"

// Every double from here on is a whole number.
#define NO_FRACTIONS 9007199254740992.0

static cJSON_bool is_integer(const cJSON *value)
{
    double number = value->valuedouble;
    return cJSON_IsNumber(value) &&
           (number >= NO_FRACTIONS || number <= -NO_FRACTIONS || number == (double)(long long)number);
}

static const struct type {
    const char *name;
    cJSON_bool (*fits)(const cJSON *value);
} known_types[] = {
    {"string", cJSON_IsString}, {"number", cJSON_IsNumber}, {"integer", is_integer},
    {"boolean", cJSON_IsBool},  {"array", cJSON_IsArray},   {"object", cJSON_IsObject},
    {"null", cJSON_IsNull},
};

static const struct type *type_named(const cJSON *name)
{
    for (size_t index = 0; cJSON_IsString(name) && index < ARRAY_LENGTH(known_types); index++)
        if (text_equal(known_types[index].name, name->valuestring))
            return &known_types[index];
    return NULL;
}

static bool is_of_type(const cJSON *name, const cJSON *value)
{
    const struct type *type = type_named(name);
    return type && type->fits(value);
}

bool tools_type_admits(const cJSON *types, const cJSON *value)
{
    json_each(name, types)
        if (is_of_type(name, value))
            return true;
    return is_of_type(types, value);
}

bool tools_entry_covers(const char *entry, const char *name)
{
    return text_equal(entry, name) || fnmatch(entry, name, 0) == 0;
}

static int read_name(struct policy *policy, const cJSON *place, const char *name, const char *what)
{
    if (!name || !*name || strlen(name) > TOOL_NAME_BYTES)
        return source_reject(policy->file, place, "%s must be a string of 1 to %d bytes", what,
                             TOOL_NAME_BYTES);
    return policy_count_rule(policy, place);
}

static int check_types(const char *file, const cJSON *types)
{
    int count = cJSON_IsArray(types) ? cJSON_GetArraySize(types) : 0;
    bool is_valid = type_named(types) || (count && count <= (int)ARRAY_LENGTH(known_types));
    json_each(name, types)
        is_valid &= type_named(name) != NULL;
    return is_valid ? 0
                    : source_reject(file, types,
                                    "\"type\" must be \"string\", \"number\", \"integer\", \"boolean\", "
                                    "\"array\", \"object\" or \"null\", or a list of those");
}

static int read_choices(struct policy *policy, const cJSON *choices, const cJSON *types)
{
    if (!cJSON_IsArray(choices) || !choices->child)
        return source_reject(policy->file, choices, "\"enum\" must be a list of at least one value, in [ ]");
    json_each(choice, choices) {
        if (cJSON_IsArray(choice) || cJSON_IsObject(choice) || !isfinite(choice->valuedouble))
            return source_reject(policy->file, choice,
                                 "\"enum\" can hold only strings, numbers, true, false and null");
        if (types && !tools_type_admits(types, choice))
            return source_reject(policy->file, choice, "this value in \"enum\" is not of the \"type\"");
        TRY(policy_count_rule(policy, choice));
    }
    return 0;
}

// A limit that could never apply would be a key that is not enforced.
static int check_limits(const char *file, const cJSON *bounds)
{
    const cJSON *types = json_member(bounds, "type"), *length = json_member(bounds, "maxLength");
    const cJSON *range[] = {json_member(bounds, "minimum"), json_member(bounds, "maximum")};
    for (size_t end = 0; end < ARRAY_LENGTH(range); end++) {
        if (range[end] && !(cJSON_IsNumber(range[end]) && isfinite(range[end]->valuedouble)))
            return source_reject(file, range[end], "\"%s\" must be a number, without quotes",
                                 range[end]->string);
        if (range[end] &&
            (types ? !tools_type_admits(types, &(cJSON){.type = cJSON_Number}) : length != NULL))
            return source_reject(file, range[end], "\"%s\" needs the \"type\" \"number\" or \"integer\"",
                                 range[end]->string);
    }
    if (range[0] && range[1] && range[0]->valuedouble > range[1]->valuedouble)
        return source_reject(file, range[0], "\"minimum\" is above \"maximum\"");
    if (length && (json_count(bounds, "maxLength", -1) < 0 || !is_integer(length)))
        return source_reject(file, length, "\"maxLength\" must be a whole number, 0 or more");
    if (length && types && !tools_type_admits(types, &(cJSON){.type = cJSON_String}))
        return source_reject(file, length, "\"maxLength\" needs the \"type\" \"string\"");
    return 0;
}

static int read_bounds(struct policy *policy, const cJSON *bounds)
{
    if (!cJSON_IsObject(bounds))
        return source_reject(policy->file, bounds,
                             "the argument \"%s\" must have an object of bounds, such as "
                             "{\"required\": true, \"type\": \"string\"}",
                             bounds->string);
    TRY(source_check_object(policy->file, bounds, "bounds",
                            STRINGS("required", "type", "enum", "minimum", "maximum", "maxLength")));
    const cJSON *required = json_member(bounds, "required"), *types = json_member(bounds, "type");
    if (required && !cJSON_IsBool(required))
        return source_reject(policy->file, required, "\"required\" must be true or false, without quotes");
    if (types)
        TRY(check_types(policy->file, types));
    if (json_member(bounds, "enum"))
        TRY(read_choices(policy, json_member(bounds, "enum"), types));
    return check_limits(policy->file, bounds);
}

static int read_tool(struct policy *policy, const cJSON *tool)
{
    if (!cJSON_IsObject(tool))
        return source_reject(policy->file, tool,
                             "the tool \"%s\" must have an object, from each argument's name to its bounds",
                             tool->string);
    json_each(bounds, tool) {
        TRY(read_name(policy, bounds, bounds->string, "an argument's name"));
        TRY(source_check_unique(policy->file, tool, bounds));
        TRY(read_bounds(policy, bounds));
    }
    return 0;
}

int tools_read(struct policy *policy, const cJSON *value)
{
    TRY(source_check_object(policy->file, value, "\"tools\"", STRINGS("allowlist", "args")));
    const cJSON *allowlist = json_member(value, "allowlist"), *args = json_member(value, "args");
    if (allowlist && !cJSON_IsArray(allowlist))
        return source_reject(policy->file, allowlist,
                             "\"tools.allowlist\" must be a list of strings, in [ ]");
    if (args && !cJSON_IsObject(args))
        return source_reject(policy->file, args, "\"tools.args\" must be an object");
    json_each(item, allowlist)
        TRY(read_name(policy, item, cJSON_GetStringValue(item), "a tool's name"));
    json_each(item, args) {
        TRY(read_name(policy, item, item->string, "a tool's name"));
        TRY(source_check_unique(policy->file, args, item));
        TRY(read_tool(policy, item));
    }
    return 0;
}
