VARIANTS = {"krls": [{"dictionary": dictionary} for dictionary in ("ald", "window", "novelty")]}
