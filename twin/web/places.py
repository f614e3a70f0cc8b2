"""One place on a track, as each survey measured it."""

from collections.abc import Iterator

import numpy as np
from pydantic import BaseModel, Field

from exporters.report.content import PLACE_REACH
from ontology.inspection import Observed, PastSeries


class PlaceHistory(BaseModel):
    """One quantity at one place, over time."""

    quantity: str
    track: str
    asset: str | None = Field(description="The id of the wire, mast or other asset that it is of.")
    chainage: float = Field(description="Of the measured place, which is the nearest to the one asked for.")
    observed: list[Observed] = Field(description="A value from each survey that gave one, the oldest first.")


def histories_at(past: PastSeries, chainage: float) -> Iterator[PlaceHistory]:
    """The nearest measured place within PLACE_REACH. Of a series with a value per asset, every asset within it."""
    away = np.abs(np.array(past.chainage) - chainage)
    for place in sorted(np.flatnonzero(away <= PLACE_REACH).tolist(), key=lambda place: away[place]):
        observed = [
            Observed(epoch=epoch, date=day, value=value, sigma=sigma)
            for epoch, day, values, sigmas in zip(past.epochs, past.dates, past.values, past.sigma, strict=True)
            if (value := values[place]) is not None and (sigma := sigmas[place]) is not None
        ]
        if observed:
            asset, at = past.assets[place] or None if past.assets else past.asset, past.chainage[place]
            yield PlaceHistory(quantity=past.quantity, track=past.track, asset=asset, chainage=at, observed=observed)
            if not past.assets:
                return
