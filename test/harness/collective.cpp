#include "harness/collective.h"

#include <algorithm>
#include <cstring>

namespace harness
{

static int member_of(const Spec &spec, int rank)
{
    return spec.set && spec.set->size > 1 ? (rank - spec.set->start) / spec.set->stride : spec.set ? 0 : rank;
}

Request::Request(const Team &team, int rank, const Spec &spec)
    : spec_(spec), team_(team.handle(rank)), rank_(rank), members_(spec.members(team.size())),
      member_(member_of(spec, rank)), layout_(spec_, members_, member_)
{
}

Request::~Request()
{
    if (handle_ && finalize() != UCC_OK)
        fatal(format("rank %d cannot finalize its %s", rank_, describe(spec_).c_str()));
}

void Request::forget_arguments()
{
    memset(&layout_.args, 0x5a, sizeof layout_.args);
    for (Side *side : {&layout_.src, &layout_.dst}) {
        std::fill(side->counts.begin(), side->counts.end(), UINT64_MAX);
        std::fill(side->displacements.begin(), side->displacements.end(), UINT64_MAX);
    }
}

ucc_status_t Request::init()
{
    ucc_status_t status = ucc_collective_init(&layout_.args, &handle_, team_);
    if (status != UCC_OK)
        handle_ = nullptr;
    forget_arguments();
    return status;
}

void Request::draw(char *image, const std::vector<Piece> &pieces, bool are_outputs) const
{
    size_t element = datatype(spec_.type).size;
    for (const Piece &piece : pieces) {
        if (piece.count == 0)
            continue;
        char *to = image + piece.offset * element;
        if (!reduction_)
            fill_stream(mix(spec_.seed, runs_, piece.content), to, piece.count * element);
        else if (are_outputs)
            reduction_->result(piece.content, to, piece.count);
        else
            reduction_->input(member_, to, piece.count);
    }
}

void Request::load()
{
    check_untouched();
    runs_++;
    if (is_reduction(spec_.kind)) {
        size_t count = (layout_.src.inputs.empty() ? layout_.dst : layout_.src).inputs[0].count;
        int operands = is_scan(spec_.kind) ? std::max(count_operands(spec_.kind, members_, member_), 1) : 0;
        reduction_.emplace(spec_.type, spec_.op, members_, count, mix(spec_.seed, runs_), operands);
    }
    for (Side *side : {&layout_.src, &layout_.dst}) {
        if (!side->buffer || side->inputs.empty())
            continue;
        char *image = side->buffer->blank_image();
        draw(image, side->inputs, false);
        side->buffer->write(image);
    }
    running_ = true;
}

ucc_status_t Request::post()
{
    return post_by(ucc_collective_post);
}

ucc_status_t Request::post_by(const std::function<ucc_status_t(ucc_coll_req_h)> &call)
{
    NoYield alone; // with the latency hint a post waits a little, mostly for ranks that this thread drives
    load();
    return call(handle_);
}

ucc_status_t Request::init_and_post()
{
    load();
    ucc_status_t status = ucc_collective_init_and_post(&layout_.args, &handle_, team_);
    if (status != UCC_OK)
        handle_ = nullptr;
    forget_arguments();
    return status;
}

void Request::complain(const Side &side, ptrdiff_t offset, const char *what)
{
    if (problem_.empty())
        problem_ =
            format("%s: on rank %d (member %d of %d), in run %d, byte %td of %s %s", describe(spec_).c_str(), rank_,
                   member_, members_, static_cast<int>(runs_), offset, &side == &layout_.src ? "src" : "dst", what);
}

void Request::check(const Side &side, bool succeeded)
{
    const Buffer &buffer = *side.buffer;
    char *expected = buffer.blank_image();
    draw(expected, side.inputs, false);
    if (succeeded)
        draw(expected, side.outputs, true);
    const char *actual = buffer.read();
    auto element = static_cast<ptrdiff_t>(datatype(spec_.type).size);
    for (ptrdiff_t at = buffer.begin(); (at = buffer.mismatch(actual, expected, at)) != buffer.end();) {
        auto result = std::find_if(side.outputs.begin(), side.outputs.end(), [&](const Piece &piece) {
            return at >= 0 && static_cast<size_t>(at / element) - piece.offset < piece.count;
        });
        if (result == side.outputs.end())
            return complain(side, at, "was written, and is no part of the result");
        result_touched_ = !succeeded;
        ptrdiff_t start = at - at % element;
        if (succeeded && !(reduction_ && reduction_->same(actual + start, expected + start)))
            return complain(side, at, format("is %#x, not %#x", actual[at] & 255, expected[at] & 255).c_str());
        at = succeeded ? start + element : static_cast<ptrdiff_t>(result->offset + result->count) * element;
    }
}

const std::string &Request::check_untouched()
{
    for (Side *side : {&layout_.src, &layout_.dst}) {
        if (!side->buffer)
            continue;
        const Buffer &buffer = *side->buffer;
        ptrdiff_t at = buffer.mismatch(buffer.read(), buffer.blank_image(), buffer.begin());
        if (at != buffer.end())
            complain(*side, at, "was written while its request was not in progress");
    }
    return problem_;
}

ucc_status_t Request::test()
{
    ucc_status_t status = ucc_collective_test(handle_);
    if (running_ && status <= UCC_OK) {
        running_ = false;
        for (Side *side : {&layout_.src, &layout_.dst}) {
            if (!side->buffer)
                continue;
            check(*side, status == UCC_OK);
            side->buffer->write(side->buffer->blank_image());
        }
        reduction_.reset();
    }
    return status;
}

ucc_status_t Request::finalize()
{
    test();
    ucc_status_t status = ucc_collective_finalize(handle_);
    if (status == UCC_OK) {
        handle_ = nullptr;
        if (!running_)
            check_untouched();
    }
    return status;
}

Collective::Collective(const Team &team, const Spec &spec) : team_(team), spec_(spec)
{
    for (int member : shuffled(spec.members(team.size()), spec.seed))
        if (team.handle(spec.team_rank(member)))
            requests_.push_back(std::make_unique<Request>(team, spec.team_rank(member), spec));
}

Request *Collective::at(int rank) const
{
    for (const auto &request : requests_)
        if (request->rank() == rank)
            return request.get();
    return nullptr;
}

Collective &Collective::init()
{
    for (const auto &request : requests_)
        if (ucc_status_t status = request->init())
            require(status, ("init of " + describe(spec_)).c_str());
    return *this;
}

Collective &Collective::post()
{
    for (const auto &request : requests_) {
        if (ucc_status_t status = request->post())
            require(status, ("post of " + describe(spec_)).c_str());
        if (mix(spec_.seed, request->rank()) % 3 == 0) {
            team_.progress(2);
            finished();
        }
    }
    return *this;
}

bool Collective::finished() const
{
    bool all = true;
    for (const auto &request : requests_)
        all = request->test() <= UCC_OK && all;
    return all;
}

std::string Collective::wait(ucc_status_t expected) const
{
    if (!team_.progress_until([this] { return finished(); })) {
        std::string ranks;
        for (const auto &request : requests_)
            if (request->test() > UCC_OK)
                ranks += format(" %d", request->rank());
        fatal(format("%s, on a team of %d, hangs on ranks%s", describe(spec_).c_str(), team_.size(), ranks.c_str()));
    }
    for (const auto &request : requests_) {
        if (request->test() != expected)
            return format("%s: rank %d of %d ended with: %s", describe(spec_).c_str(), request->rank(), team_.size(),
                          ucc_status_string(request->test()));
        if (!request->problem().empty())
            return request->problem();
    }
    return "";
}

std::string Collective::finish(ucc_status_t expected) const
{
    std::string problem = wait(expected);
    for (const auto &request : requests_) {
        require(request->finalize(), "ucc_collective_finalize");
        if (problem.empty())
            problem = request->problem();
    }
    return problem;
}

std::string run(const Team &team, const Spec &spec)
{
    Collective collective(team, spec);
    collective.init();
    for (int earlier = 0; spec.persistent && earlier < 2; earlier++) {
        std::string problem = collective.post().wait();
        if (!problem.empty())
            return problem;
    }
    return collective.post().finish();
}

} // namespace harness
