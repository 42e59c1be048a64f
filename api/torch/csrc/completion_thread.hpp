// Threads that finish the work that nobody waits for. Finishing may take the GIL and run the user's callbacks, and
// the library's progress thread must do neither.
#pragma once

#include "team.hpp"

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <unordered_map>

namespace tutti
{

class CompletionThread
{
public:
    // Never destroyed, since the progress thread may call it while the process exits. A forked child gets its own.
    static CompletionThread &get()
    {
        static std::atomic<CompletionThread *> current{new CompletionThread};
        CompletionThread *known = current;
        if (known->origin_.inherited()) {
            auto fresh = std::make_unique<CompletionThread>();
            if (current.compare_exchange_strong(known, fresh.get()))
                known = fresh.release();
        }
        return *known;
    }

    void start()
    {
        std::lock_guard lock(mutex_);
        if (!idle_)
            spawn();
    }

    void add(std::function<void()> job)
    {
        std::lock_guard lock(mutex_);
        jobs_.push_back(std::move(job));
        wake_one();
    }

    // Whoever waits on a future only sleeps. So while a context has futures, a thread here waits on it.
    void count_futures(const std::shared_ptr<Context> &context, int change)
    {
        std::lock_guard lock(mutex_);
        bool is_first = change > 0 && !futures_.contains(context), is_last = !(futures_[context] += change);
        if (is_last)
            futures_.erase(context);
        if (is_first || is_last)
            wake_one();
    }

    // For the interpreter's exit, which kills a thread that asks for the GIL. Call it without the GIL.
    void stop()
    {
        std::unique_lock lock(mutex_);
        stopped_ = true;
        wake_one();
        wake_.notify_all();
        wake_.wait_for(lock, 1s, [&] { return !busy_; });
    }

    std::atomic<size_t> held_streams{0}; // works whose wait has returned before their end

private:
    static constexpr auto patience = 10ms;

    void wake_one()
    {
        if (polled_) {
            recalled_ = true;
            polled_->wake();
        }
        wake_.notify_one();
    }

    void spawn()
    {
        std::thread([this] { serve(); }).detach();
        idle_++;
    }

    // Jobs run one by one, in order. A callback may wait for a later future, so one that takes long is passed.
    void serve()
    {
        pthread_setname_np(pthread_self(), "tutti-finish");
        std::unique_lock lock(mutex_);
        while (!stopped_) {
            if (!jobs_.empty() && (!busy_ || Clock::now() - last_start_ >= patience))
                run_job(lock);
            else if (!jobs_.empty())
                wake_.wait_for(lock, patience);
            else if (!futures_.empty() && !polled_)
                poll(lock);
            else
                wake_.wait(lock);
        }
        wake_.notify_all();
    }

    void run_job(std::unique_lock<std::mutex> &lock)
    {
        std::function<void()> job = std::move(jobs_.front());
        jobs_.pop_front();
        last_start_ = Clock::now();
        busy_++;
        try {
            if (!--idle_)
                spawn();
        } catch (const std::system_error &error) {
            TORCH_WARN("tutti: cannot start a thread, so callbacks must not wait for futures: ", error.what());
        }
        if (!jobs_.empty())
            wake_.notify_one();
        lock.unlock();
        job();
        job = nullptr;
        lock.lock();
        busy_--;
        idle_++;
    }

    // Only one context can be waited on. Any other is advanced by its own progress thread.
    void poll(std::unique_lock<std::mutex> &lock)
    {
        std::shared_ptr<Context> context = futures_.begin()->first;
        polled_ = context.get();
        recalled_ = false;
        lock.unlock();
        context->wait([&] { return recalled_.load(); }, 1h);
        lock.lock();
        polled_ = nullptr;
        // Its destruction may wait for a thread that wants the lock.
        lock.unlock();
        context = nullptr;
        lock.lock();
    }

    Origin origin_;
    std::mutex mutex_;
    std::condition_variable wake_;
    std::deque<std::function<void()>> jobs_;
    std::unordered_map<std::shared_ptr<Context>, int64_t> futures_;
    const Context *polled_ = nullptr;
    std::atomic<bool> recalled_{false}; // the thread that waits on it
    Clock::time_point last_start_;
    unsigned idle_ = 0, busy_ = 0;
    bool stopped_ = false;
};

} // namespace tutti
