// Settings and the log, on the made-up components of tables.c.
#include <gtest/gtest.h>

#include <cmath>
#include <fstream>
#include <thread>
#include <unistd.h>

extern "C" {
#include "tables.h"
#include "util/log.h"
}

namespace
{

using std::string;

int occurrences(const string &text, const string &part)
{
    int count = 0;
    for (size_t at = text.find(part); at != string::npos; at = text.find(part, at + 1))
        count++;
    return count;
}

class Config : public testing::Test
{
protected:
    void SetUp() override
    {
        ASSERT_TRUE(mkdtemp(folder.data()));
        clearenv();
        setenv("HOME", folder.c_str(), 1);
        log_configure(LOG_WARN, file("log", "").c_str());
    }

    void TearDown() override
    {
        pucc_lib_config_release(lib);
        pucc_context_config_release(context);
        for (const string &path : files)
            unlink(path.c_str());
        EXPECT_EQ(rmdir(folder.c_str()), 0);
    }

    string file(const string &name, const string &text)
    {
        files.push_back(folder + "/" + name);
        std::ofstream(files.back()) << text;
        return files.back();
    }

    // Returns what the file holds, and empties it.
    string take(const string &name = "log")
    {
        std::stringstream text;
        text << std::ifstream(folder + "/" + name).rdbuf();
        file(name, "");
        return text.str();
    }

    void expect_one_message(const string &part)
    {
        string log = take();
        EXPECT_TRUE(occurrences(log, "\n") == 1 && occurrences(log, part) == 1) << part << " in: " << log;
    }

    ucc_status_t read(const char *prefix = nullptr, const char *filename = nullptr)
    {
        pucc_lib_config_release(lib);
        lib = nullptr;
        return pucc_lib_config_read(prefix, filename, &lib);
    }

    ucc_status_t read_text(const string &text)
    {
        return read(nullptr, file("given.conf", text).c_str());
    }

    ucc_status_t modify(const char *name, const char *value)
    {
        return pucc_lib_config_modify(lib, name, value);
    }

    static const sample_settings &values(const config *from, const setting_table &table = ucp_sample_table)
    {
        return *static_cast<const sample_settings *>(config_values(from, &table));
    }

    const sample_settings &ucp()
    {
        return values(config_of(lib));
    }

    static uint64_t tls(const config *from)
    {
        return static_cast<const context_settings *>(config_values(from, &context_setting_table))->tls & 7;
    }

    // 0 when no section applies.
    uint64_t radix_for(team_traits traits)
    {
        config *special = nullptr;
        EXPECT_EQ(config_for_team(config_of(lib), &traits, &special), UCC_OK);
        uint64_t radix = special ? values(special).radix : 0;
        config_release(special);
        return radix;
    }

    string printed(unsigned flags)
    {
        FILE *stream = fopen(file("printed", "").c_str(), "w");
        pucc_lib_config_print(lib, stream, "The title", static_cast<ucc_config_print_flags_t>(flags));
        fclose(stream);
        return take("printed");
    }

    string folder = "/tmp/tutti-config-XXXXXX";
    std::vector<string> files;
    ucc_lib_config_h lib = nullptr;
    ucc_context_config_h context = nullptr;
};

using Spellings = std::vector<std::pair<const char *, double>>;

TEST_F(Config, ReadsEveryType)
{
    ASSERT_EQ(read(), UCC_OK);
    EXPECT_TRUE(ucp().lanes == SETTING_AUTO && std::isinf(ucp().patience) && ucp().chunk == 16384 && !*ucp().tune);
    auto expect = [&](const char *name, auto value_now, const Spellings &spellings) {
        for (auto [text, value] : spellings) {
            EXPECT_EQ(modify(name, text), UCC_OK) << text;
            EXPECT_DOUBLE_EQ(value_now(), value) << text;
        }
    };
    expect("EAGER", [&] { return ucp().eager; }, {{"Y", 1}, {"no", 0}, {"On", 1}, {"0", 0}, {"TRUE", 1}, {"", 0}});
    expect("MODE", [&] { return ucp().mode; }, {{" PULL ", 1}, {"push", 0}});
    expect("RADIX", [&] { return ucp().radix; }, {{"2", 2}, {"064", 64}, {"", 4}});
    expect("CHUNK", [&] { return ucp().chunk; },
           {{"0", 0}, {"7b", 7}, {"4K", 4096}, {"3 MiB", 3 << 20}, {"8gb", 0x1p33}, {"inf", 0x1p64}});
    expect("PATIENCE", [&] { return ucp().patience; }, {{"2", 2}, {"1.5ms", 0.0015}, {"20 us", 2e-5}, {"2m", 120}});
    expect("TLS", [&] { return tls(config_of(lib)); },
           {{"ucp", 4}, {"Self, SHM", 3}, {"^shm", 5}, {"nccl,ucp", 4}, {"^nccl,sharp", 7}, {"all", 7}});
    expect("CL_BASIC_TLS", [&] { return tls(config_of(lib)); }, {{"shm", 2}});
    EXPECT_EQ(take(), "");
}

TEST_F(Config, BadValueGetsOneMessageAndChangesNothing)
{
    ASSERT_EQ(read(), UCC_OK);
    string before = printed(15);
    const std::pair<const char *, const char *> bad[] = {
        {"EAGER", "maybe"}, {"MODE", "pul"},     {"RADIX", "1"},        {"RADIX", "65"},
        {"RADIX", "-2"},    {"RADIX", "4k"},     {"RADIX", "auto"},     {"RADIX", "inf"},
        {"CHUNK", "1.5k"},  {"CHUNK", "1,024"},  {"CHUNK", "k"},        {"CHUNK", "18446744073709551616"},
        {"PATIENCE", "-1"}, {"PATIENCE", "nan"}, {"PATIENCE", "1,5s"},  {"CHUNK", "17179869184g"},
        {"TLS", "^"},       {"TLS", "ucp,tcp"},  {"LOG_LEVEL", "loud"}, {"LANES", "18446744073709551614"}};
    for (auto [name, text] : bad) {
        EXPECT_EQ(modify(name, text), UCC_ERR_INVALID_PARAM) << text;
        expect_one_message(string(name) + " cannot be \"" + text + "\"; it takes ");
    }
    EXPECT_EQ(printed(15), before);
    setenv("UCC_TL_UCP_RADIX", "99", 1);
    EXPECT_EQ(read(), UCC_ERR_INVALID_PARAM);
    expect_one_message("UCC_TL_UCP_RADIX cannot be \"99\"; it takes a whole number from 2 to 64");
}

TEST_F(Config, EachSourceOverridesTheOneBefore)
{
    string given = file("given.conf", "");
    auto radix = [&] { return read("OMPI", given.c_str()) == UCC_OK ? ucp().radix : 0; };
    EXPECT_EQ(radix(), 4U);
    file("ucc.conf", "UCC_TL_UCP_RADIX=5\nUCC_RADIX=40");
    EXPECT_EQ(radix(), 5U);
    EXPECT_EQ(values(config_of(lib), hier_sample_table).radix, 40U);
    setenv("UCC_CONFIG_FILE", "", 1);
    EXPECT_EQ(radix(), 4U);
    setenv("UCC_CONFIG_FILE", file("other.conf", "UCC_TL_UCP_RADIX=6").c_str(), 1);
    EXPECT_EQ(radix(), 6U);
    file("given.conf", "UCC_RADIX=7\nTORCH_UCC_RADIX=50");
    EXPECT_EQ(radix(), 7U);
    unsigned value = 8;
    for (const char *name : {"UCC_RADIX", "UCC_TL_UCP_RADIX", "OMPI_UCC_RADIX", "OMPI_UCC_TL_UCP_RADIX"}) {
        setenv(name, std::to_string(value).c_str(), 1);
        EXPECT_EQ(radix(), value++) << name;
    }
    EXPECT_EQ(modify("TL_UCP_RADIX", "12"), UCC_OK);
    EXPECT_EQ(modify("RADIX", "13"), UCC_OK);
    EXPECT_EQ(ucp().radix, 13U);
    EXPECT_EQ(read(), UCC_OK);
    EXPECT_EQ(ucp().radix, 9U);
    EXPECT_EQ(take(), "");
}

TEST_F(Config, ContextStartsFromTheLibrary)
{
    ASSERT_EQ(read("P", file("lib.conf", "UCC_CHUNK=1\nUCC_EAGER=y").c_str()), UCC_OK);
    ASSERT_EQ(modify("RADIX", "5"), UCC_OK);
    setenv("P_UCC_MODE", "pull", 1);
    setenv("UCC_RADIX", "6", 1);
    ASSERT_EQ(read_context_config(lib, file("own.conf", "UCC_CHUNK=2\nUCC_MODE=push").c_str(), &context), UCC_OK);
    const sample_settings &now = values(config_of(context));
    EXPECT_TRUE(now.eager && now.chunk == 2 && now.mode == 1 && now.radix == 5 && ucp().chunk == 1);

    for (const char *name : {"ESTIMATED_NUM_EPS", "ESTIMATED_NUM_PPN", "NODE_LOCAL_ID"})
        EXPECT_EQ(pucc_context_config_modify(context, nullptr, name, "128"), UCC_OK);
    EXPECT_EQ(pucc_context_config_modify(context, "cl/hier", "RADIX", "9"), UCC_OK);
    EXPECT_TRUE(now.radix == 5 && values(config_of(context), hier_sample_table).radix == 9);
    EXPECT_EQ(pucc_context_config_modify(context, "cl/basic", "TLS", "ucp"), UCC_OK);
    EXPECT_EQ(tls(config_of(context)), 4U);
    EXPECT_EQ(pucc_context_config_modify(context, "tl/rccl", "TUNE", "0"), UCC_ERR_NOT_FOUND);
    expect_one_message("no component tl/rccl");
    EXPECT_EQ(pucc_context_config_modify(context, "tl/self", "RADIX", "2"), UCC_ERR_NO_MESSAGE);
    expect_one_message("tl/self has no setting RADIX");
}

TEST_F(Config, NullAndMissingThingsAreRefused)
{
    EXPECT_EQ(pucc_lib_config_read(nullptr, nullptr, nullptr), UCC_ERR_INVALID_PARAM);
    EXPECT_EQ(pucc_context_config_read(nullptr, nullptr, &context), UCC_ERR_INVALID_PARAM);
    EXPECT_EQ(modify("CLS", "basic"), UCC_ERR_INVALID_PARAM);
    pucc_context_config_print(nullptr, stdout, nullptr, UCC_CONFIG_PRINT_CONFIG);
    EXPECT_EQ(occurrences(take(), "is NULL\n"), 4);
    EXPECT_EQ(read(nullptr, (folder + "/absent").c_str()), UCC_ERR_NOT_FOUND);
    expect_one_message("absent: No such file");
    EXPECT_EQ(read(nullptr, folder.c_str()), UCC_ERR_IO_ERROR);
    expect_one_message("Is a directory");
    setenv("UCC_CONFIG_FILE", (folder + "/absent").c_str(), 1);
    EXPECT_EQ(read(), UCC_OK);
    expect_one_message("going on without it");
}

TEST_F(Config, MisspellingsGetTheNearestName)
{
    setenv("UCC_LOG_LEVLE", "info", 1);
    setenv("UCC_HOME", "/opt", 1);
    setenv("ucc_tls", "nonsense", 1);
    ASSERT_EQ(read(), UCC_OK);
    ASSERT_EQ(read(), UCC_OK);
    expect_one_message("UCC_LOG_LEVLE is not a setting; did you mean UCC_LOG_LEVEL?");
    EXPECT_EQ(modify("TL_UCP_RADICS", "2"), UCC_ERR_NO_MESSAGE);
    expect_one_message("the nearest is TL_UCP_RADIX");
    EXPECT_EQ(read_text("UCC_TL_UCP_NPOLLS=1\nUCC_TL_UPC_TUNE=x"), UCC_OK);
    expect_one_message("given.conf:2: UCC_TL_UPC_TUNE is not a setting; did you mean UCC_TL_UCP_TUNE?");
    EXPECT_EQ(read_text("TLS=ucp"), UCC_OK);
    expect_one_message("did you mean UCC_TLS?");
    EXPECT_EQ(read_text("UCC_SPEED=max"), UCC_OK);
    expect_one_message("given.conf:1: UCC_SPEED is not a setting");
}

TEST_F(Config, FilesAsPeopleSaveThem)
{
    for (const char *text : {
             "UCC_TUNE=a:0#b\nUCC_CHUNK=2k\n[ppn=2]\nUCC_RADIX=8\n",
             "\xef\xbb\xbfUCC_TUNE=a:0#b\r\nUCC_CHUNK=2k\r\n\r\n[ppn=2]\r\nUCC_RADIX=8",
             "UCC_TUNE=a:0#b\rUCC_CHUNK=2k\r[ppn=2]\rUCC_RADIX=8\r",
             "; one\n  ucc_tune = a:0#b \n\tUcc_Chunk\t=\t2 KB\n  # two\n [ PPN = 2 ] # three\n    UCC_RADIX: 8 ; four",
             "export UCC_TUNE=\"a:0#b\" # one\nUCC_CHUNK=1\nUCC_CHUNK='2k'\n[ppn=1 - 3,nnodes=1]\nUCC_RADIX=8",
         }) {
        ASSERT_EQ(read_text(text), UCC_OK) << text;
        EXPECT_STREQ(ucp().tune, "a:0#b") << text;
        EXPECT_TRUE(ucp().chunk == 2048 && ucp().radix == 4 && radix_for({2, 1, 2, 2}) == 8) << text;
    }
    ASSERT_EQ(read_text("UCC_TUNE=" + string(60000, 'x')), UCC_OK);
    EXPECT_EQ(strlen(ucp().tune), 60000U);
    EXPECT_EQ(take(), "");
}

TEST_F(Config, RulesAreToldFromComments)
{
    const std::tuple<const char *, const char *, bool> lines[] = {
        {"allreduce:@ring #bcast:@chain", "allreduce:@ring #bcast:@chain", false},
        {"a:0\t#bcast:0 #reduce:1k-inf:inf # why", "a:0\t#bcast:0 #reduce:1k-inf:inf", false},
        {"\"a:0 # bcast:0 ;\" # why", "a:0 # bcast:0 ;", false},
        {"a:0 #fastest", "a:0", false},
        {"a:0 #2025", "a:0", false},
        {"a:0 #@ann", "a:0", false},
        {"a:0 #12:30", "a:0", false},
        {"a:0 #", "a:0", false},
        {"a:0 # bcast: @ring was slower", "a:0", false},
        {"a:0 ;bcast:@chain", "a:0", false},
        {" # none", "", false},
        {"#bcast:0", "#bcast:0", false},
        {"a:0 # bcast:@chain", "a:0", true},
        {"a:0 #bcats:@chain", "a:0", true},
    };
    for (auto [text, value, warns] : lines) {
        ASSERT_EQ(read_text(string("UCC_TUNE=") + text), UCC_OK) << text;
        EXPECT_STREQ(ucp().tune, value);
        EXPECT_EQ(occurrences(take(), "given.conf:1: \"#"), warns) << text;
    }
    ASSERT_EQ(read_text("UCC_RADIX=5 #bcast:0\nUCC_TUNE=\nUCC_TUNE=a:0\nucc_tune=b:0\n[ppn=1]\nUCC_TUNE=c:0"), UCC_OK);
    EXPECT_TRUE(ucp().radix == 5 && string(ucp().tune) == "b:0");
    expect_one_message("given.conf:4: this replaces the earlier ucc_tune");
}

TEST_F(Config, ValuesThatComeTooLateGetAWarning)
{
    for (const char *line : {"UCC_TLS=ucp", "UCC_PROGRESS_THREAD=y", "UCC_LOG_LEVEL=info"}) {
        ASSERT_EQ(read_text(string("[team_size=2]\nUCC_COLL_TRACE=info\n") + line), UCC_OK);
        expect_one_message("has no effect here: it is needed before there is a team");
        EXPECT_EQ(tls(config_of(lib)), 7U);
    }
    ASSERT_EQ(read_text("[model=skylak]\nUCC_RADIX=5"), UCC_OK);
    expect_one_message("given.conf:1: Tutti knows no processor \"skylak\"");
    ASSERT_EQ(read_text("UCC_CONFIG_FILE=other.conf"), UCC_OK);
    expect_one_message("given.conf:1: UCC_CONFIG_FILE has no effect here");
    ASSERT_EQ(read_context_config(lib, nullptr, &context), UCC_OK);
    EXPECT_EQ(pucc_context_config_modify(context, nullptr, "PROFILE", "out.json"), UCC_OK);
    expect_one_message("PROFILE has no effect here: it belongs in the library's config");
}

TEST_F(Config, HeadersAboutTheHostApplyToEverySetting)
{
    ASSERT_EQ(read_text("[vendor=intel]\nUCC_TLS=ucp\n[vendor=amd]\nUCC_TLS=ucp\n[vendor=arm]\nUCC_TLS=ucp\n"
                        "[model=rome model=milan]\nUCC_TLS=shm"),
              UCC_OK);
    EXPECT_EQ(tls(config_of(lib)), 4U);
    EXPECT_EQ(take(), "");
}

TEST_F(Config, SettingsThatOnlyUccHasMayBeModified)
{
    ASSERT_EQ(read(), UCC_OK);
    ASSERT_EQ(read_context_config(lib, nullptr, &context), UCC_OK);
    string before = printed(15);
    for (const char *name : {"NPOLLS", "TL_UCP_NPOLLS", "tl_ucp_kn_radix", "CHECK_ASYMMETRIC_DT", "MC_CPU_LOG_LEVEL"})
        EXPECT_EQ(modify(name, "1"), UCC_OK) << name;
    EXPECT_EQ(printed(15), before);
    using Names = std::vector<std::pair<const char *, const char *>>;
    for (auto [component, name] : Names{{"tl/ucp", "NPOLLS"},
                                        {nullptr, "INTERNAL_OOB"},
                                        {"cl/basic", "TUNE"},
                                        {"cl/hier", "NODE_SBGP_TLS"},
                                        {"tl/self", "LOG_LEVEL"}})
        EXPECT_EQ(pucc_context_config_modify(context, component, name, "1"), UCC_OK) << name;
    EXPECT_EQ(take(), "");
    for (auto [component, name] :
         Names{{"cl/hier", "NPOLLS"}, {"tl/ucp", "NPOLL"}, {nullptr, "TL_UCP_"}, {nullptr, ""}}) {
        EXPECT_EQ(pucc_context_config_modify(context, component, name, "1"), UCC_ERR_NO_MESSAGE) << name;
        expect_one_message("has no setting");
    }
    setenv("UCC_TL_UCP_ALLREDUCE_ALGORITHM", "ring", 1);
    ASSERT_EQ(read(), UCC_OK);
    expect_one_message("UCC_TL_UCP_ALLREDUCE_ALGORITHM is not a setting");
}

TEST_F(Config, BadLinesAreNamed)
{
    const std::pair<string, const char *> bad[] = {
        {"UCC_RADIX 8", "expected UCC_NAME=value"},
        {"UCC_RADIX=eight", "UCC_RADIX cannot be"},
        {"UCC_TUNE=\"a #b", "the quote"},
        {"[general]", "cannot read \"general]\""},
        {"[ppn=8-2]", "cannot read \"ppn=8-2]\""},
        {"[ppn=2", "the header has no closing"},
        {"[ppn=2] UCC_RADIX=8", "\"UCC_RADIX=8\" after the header"},
        {string("U\0C\0C\0", 6), "this is not plain text"},
        {"UCC_TUNE=" + string(70000, 'x'), "the line is longer than 65536"},
    };
    for (const auto &[line, message] : bad) {
        EXPECT_EQ(read_text("# fine\r\n\n" + line + "\nUCC_RADIX=0\n"), UCC_ERR_INVALID_PARAM) << message;
        expect_one_message(string("given.conf:3: ") + message);
    }
}

TEST_F(Config, SectionsApplyToMatchingTeams)
{
    const char *text = "[team_size=2-8 ppn=1]\nUCC_RADIX=5\n"
                       "[team_size=8-inf nnodes=2-1000 ppn=1-1000 sock=1-1000 team_size=8-inf sock=1]\nUCC_RADIX=6\n"
                       "[vendor=nobody]\nUCC_RADIX=7\n[model=none]\nUCC_RADIX=7\n";
    ASSERT_EQ(read_text(text), UCC_OK);
    EXPECT_EQ(ucp().radix, 4U);
    EXPECT_EQ(radix_for({1, 1, 1, 1}), 0U);
    EXPECT_EQ(radix_for({2, 2, 1, 1}), 5U);
    EXPECT_EQ(radix_for({8, 8, 1, 1}), 6U);
    EXPECT_EQ(radix_for({64, 2, 32, 16}), 0U);
    setenv("UCC_RADIX", "9", 1);
    ASSERT_EQ(read_text(text), UCC_OK);
    EXPECT_EQ(radix_for({2, 2, 1, 1}), 9U);
}

TEST_F(Config, SharedHashFollowsWhatSteersTheChoice)
{
    auto hash = [&](const char *text) { return read_text(text) == UCC_OK ? config_shared_hash(config_of(lib)) : 0; };
    uint64_t plain = hash("");
    EXPECT_EQ(hash("UCC_CHUNK=16384\nUCC_EAGER=y\nUCC_HOST_NAME=a\n[ppn=1]\nUCC_MODE=pull"), plain);
    std::set<uint64_t> hashes = {0, plain};
    for (const char *text : {"UCC_CHUNK=1", "UCC_TUNE=x", "UCC_TLS=ucp", "[ppn=1]\nUCC_RADIX=2", "[ppn=2]\nUCC_RADIX=2",
                             "[ppn=2]\nUCC_RADIX=3", "[sock=2]\nUCC_RADIX=3"})
        EXPECT_TRUE(hashes.insert(hash(text)).second) << text;
    config *clone = config_clone(config_of(lib));
    EXPECT_EQ(config_shared_hash(clone), config_shared_hash(config_of(lib)));
    config_release(clone);
}

TEST_F(Config, PrintedSettingsReadBack)
{
    ASSERT_EQ(read_text("UCC_TL_UCP_TUNE=bcast:0#barrier:inf\nUCC_LANES=3"), UCC_OK);
    ASSERT_EQ(modify("HOST_NAME", "rack #2 ;a"), UCC_OK);
    string plain = printed(UCC_CONFIG_PRINT_CONFIG), full = printed(15);
    EXPECT_EQ(occurrences(plain, "\nUCC_TL_UCP_TUNE=bcast:0#barrier:inf\n"), 1);
    EXPECT_EQ(occurrences(plain, "LANES") + occurrences(plain, "# "), 0);
    EXPECT_EQ(full.find("# The title\n"), 0U);
    EXPECT_EQ(occurrences(full, "# A hidden count.\n# Takes a whole number, or auto. Default: auto\n"), 2);
    ASSERT_EQ(read_text(full), UCC_OK);
    EXPECT_EQ(printed(15), full);
    EXPECT_EQ(take(), "");
}

using Log = Config;

TEST_F(Log, LevelsFormatAndFileName)
{
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    string pid = std::to_string(getpid()), start = string("[") + host + ":" + pid + "] tutti ";
    log_configure(LOG_ERROR, (folder + "/%h.%p.%").c_str());
    log_message(LOG_WARN, "hidden");
    errno = EPIPE;
    EXPECT_EQ(log_failure(UCC_ERR_IO_ERROR, "two\nlines %d", 7), UCC_ERR_IO_ERROR);
    EXPECT_EQ(errno, EPIPE);
    log_always("asked for");
    EXPECT_EQ(take(host + ("." + pid) + ".%"), start + "ERROR two lines 7\n" + start + "INFO asked for\n");

    log_configure(LOG_WARN, (folder + "/absent/log").c_str());
    testing::internal::CaptureStdout();
    log_message(LOG_WARN, "%s", string(9000, 'x').c_str());
    string output = testing::internal::GetCapturedStdout();
    EXPECT_TRUE(occurrences(output, "cannot open the log file") == 1 && occurrences(output, "xx\n") == 1) << output;
}

TEST_F(Log, ThreadsWriteWholeLines)
{
    std::thread threads[4];
    for (std::thread &thread : threads)
        thread = std::thread([] {
            for (int i = 0; i < 100; i++) {
                log_message(LOG_WARN, "each time");
                log_warn_once("once in %d", getpid());
            }
        });
    for (std::thread &thread : threads)
        thread.join();
    string log = take();
    EXPECT_EQ(occurrences(log, "] tutti WARN each time\n"), 400);
    EXPECT_EQ(occurrences(log, "\n"), 401);
}

} // namespace
