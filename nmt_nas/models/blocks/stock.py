STAND_IN = {"blocks": "self/cross"}


def choose(given, estimator, minutes):
    return {
        k: v
        for k, v in {"blocks": "2x:conv+self+ffn/conv+self+cross+ffn"}.items()
        if k not in given
    }
