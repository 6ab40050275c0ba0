def check(names):
    quiet, loud = names["table"].groupby("chance").knowing.mean()
    assert 5 < quiet < loud
    spread = names["band"][0.95] - names["band"][0.05]
    assert spread[10] == 0 < spread[30]
