/* The version, and how the library was built. */
#include "exec/exec.h"
#include "view.h"

static json_t *collect_version(const struct config *config)
{
    (void)config;
    return json_pack("{ss ss ss ss}", "api", pucc_get_version_string(), "revision", UCC_GIT_REVISION, "tutti",
                     TUTTI_VERSION_STRING, "kernels", exec_variant_name());
}

/* Scripts look for the first line. */
static void print_version(const json_t *facts)
{
    printf("# UCC version=%s revision %s\n", text_at(facts, "api"), text_at(facts, "revision"));
    printf("# Tutti %s, an independent implementation; kernels up to %s on this host\n", text_at(facts, "tutti"),
           text_at(facts, "kernels"));
}

const struct view version_view = {{'v', "version", NULL, "the version"}, NULL, collect_version, print_version};

static json_t *collect_build(const struct config *config)
{
    (void)config;
    static const struct {
        const char *name;
        bool built;
    } features[] = {
        {"HAVE_UCX", BUILT_ucp}, {"HAVE_HWLOC", BUILT_hwloc}, {"HAVE_PMIX", BUILT_pmix}, {"HAVE_CUDA", BUILT_cuda}};
    json_t *defines = json_pack("{ss ss ss ss ss}", "TUTTI_BUILD_VERSION", TUTTI_VERSION_STRING, "TUTTI_BUILD_TYPE",
                                BUILD_TYPE, "TUTTI_BUILD_COMPILER", BUILD_COMPILER, "TUTTI_BUILD_PROCESSOR",
                                BUILD_PROCESSOR, "TUTTI_BUILD_SANITIZE", BUILD_SANITIZE);
    /* Absent and not 0, because clients test these with #ifdef. */
    for (size_t i = 0; i < ARRAY_LENGTH(features); i++)
        if (features[i].built)
            json_object_set_new(defines, features[i].name, json_integer(1));
    return defines;
}

/* A JSON number or string is also a C one. */
static void print_build(const json_t *facts)
{
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)facts, name, value) {
        printf("#define %-25s ", name);
        json_dumpf(value, stdout, JSON_ENCODE_ANY);
        putchar('\n');
    }
}

const struct view build_view = {{'b', "build", NULL, "the build, as C defines"}, NULL, collect_build, print_build};
