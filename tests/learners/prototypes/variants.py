VARIANTS = {"ilvq": [{"metric": "diagonal"}, {"metric": "matrix"}]}
