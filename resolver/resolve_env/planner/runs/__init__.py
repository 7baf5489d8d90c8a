"""The search behind `lock --run` and `lock --verify`. Each module imports only those below it:

search      from a failure to what mends it, or to why nothing does; start here
wording     what is said of the result, and the rules that it gives
baselines   finding some lock that passes
walk        from that lock back to the newest that passes
trials      solving a variant of the problem, and trying it
repairs     the rules that an error itself suggests
bench       one scratch environment, and every run in it
outcome     what a run's output shows
"""
