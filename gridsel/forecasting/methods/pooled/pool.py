"""What one fold learns from the whole map, and the fit that follows from it at any cells."""

from typing import NamedTuple

import numpy as np

from gridsel.forecasting.methods.pooled.bands import Moment, Net
from gridsel.forecasting.methods.pooled.local import SlopePrior, Slopes, learn_slope_prior
from gridsel.forecasting.methods.pooled.ridge import Ridge, Strengths, learn_strengths
from gridsel.forecasting.methods.pooled.terms import Terms
from gridsel.inputs.whole_fields import standardised
from gridsel.kernels.rules import mask_of
from gridsel.kernels.sample import Sample
from gridsel.sites import Sites

# The band of the cells themselves is learnt from so many of them.
_MOST_CELLS = 2048


class Band(NamedTuple):
    """Standardised series, at some nodes or cells."""

    series: np.ndarray  # (year, node): of the predictand, with NaN in its gaps
    values: list[np.ndarray]  # (row, node): of each local predictor

    @classmethod
    def of_cells(cls, sample: Sample, terms: Terms) -> "Band":
        """All the scales together."""
        n, mean, norm = sample.moments
        z = sample.y[terms.rows[:-1]]
        z -= mean
        z *= np.sqrt(n) / norm
        values = []
        for local in terms.locals:
            x = standardised(sample.columns()[local.place][terms.rows], len(z))
            if local.is_screened:
                # The sign of a series that a cell picked means nothing to its neighbours.
                x *= np.sign(np.nansum(x[:-1] * z, axis=0))
            values.append(x)
        return cls(z, values)

    def less(self, larger: "Band", net: Net, sites: Sites) -> "Band":
        """What the larger scales, which are at the nodes, leave at these cells."""
        pairs = zip(self.values, larger.values, strict=True)
        values = [np.nan_to_num(of_cells - net.at_cells(of_nodes, sites)) for of_cells, of_nodes in pairs]
        return Band(self.series - net.at_cells(larger.series, sites), values)


class Fit(NamedTuple):
    """In standard deviations of the predictand."""

    slopes: np.ndarray  # (column, node): on the columns of all the blocks
    variance: np.ndarray  # (1, node): of the forecast's mean
    of_locals: list[np.ndarray]  # (row, node): what each local predictor adds

    def series(self, terms: Terms) -> np.ndarray:
        """The whole fit, as (row, node)."""
        series = terms.columns @ self.slopes
        for of_local in self.of_locals:
            series += of_local
        return series


class BandModel(NamedTuple):
    ridge: Ridge
    slope_priors: list[SlopePrior]  # for each local predictor

    def fit(self, band: Band) -> Fit:
        rest = band.series
        of_locals = []
        variance = np.zeros((1, rest.shape[1]))
        for values, prior in zip(band.values, self.slope_priors, strict=True):
            slopes = Slopes.estimated(self.ridge, rest, values).shrunk(prior)
            of_locals.append(slopes.value * values)
            variance += slopes.variance * values[-1] ** 2
            rest = rest - of_locals[-1][:-1]
        of_blocks = self.ridge.fit(rest)
        return Fit(of_blocks.slopes, variance + of_blocks.variance, of_locals)


class Pool(NamedTuple):
    terms: Terms
    net: Net
    larger: Band  # the sum of the larger bands, at the net's nodes
    larger_fit: Fit  # and the sum of their fits
    cell_model: BandModel
    useful: int  # the mask of the predictors that some band more likely needs than not
    year_weights: np.ndarray  # in the forecast of the map's mean

    @classmethod
    def learn(cls, terms: Terms, sample: Sample, sites: Sites) -> "Pool":
        """The first cells of the sample must be spread over the map as evenly as all are."""
        net = Net.over(sites)
        whole = Band.of_cells(sample, terms)
        of_series = net.split(whole.series, sites)
        of_values = [net.split(values, sites) for values in whole.values]
        larger = Band(net.joined(of_series), [net.joined(split) for split in of_values])
        bands = []
        for scale, series in enumerate(of_series):
            bands.append(Band(series, [np.nan_to_num(split[scale]) for split in of_values]))
        some = slice(_MOST_CELLS)
        at_some = Band(whole.series[:, some], [values[:, some] for values in whole.values])
        of_cells = at_some.less(larger, net, sites.at(np.arange(sample.cell_count)[some]))

        models, strengths = _band_models(terms, [*bands, of_cells], [*net.areas(), sites.area[some]])
        cell_model = models.pop()
        fits = [model.fit(band) for model, band in zip(models, bands, strict=True)]
        larger_fit = Fit(
            slopes=net.joined([fit.slopes for fit in fits]),
            variance=net.joined([fit.variance for fit in fits]),
            of_locals=[net.joined([fit.of_locals[number] for fit in fits]) for number in range(len(terms.locals))],
        )
        chances = strengths.chance.max(axis=0)
        places = {block.place for block, chance in zip(terms.blocks, chances, strict=True) if chance > 0.5}
        places |= {local.place for local in terms.locals}
        useful = mask_of(place for place in places if place is not None)
        return cls(terms, net, larger, larger_fit, cell_model, useful, models[0].ridge.year_weights(bands[0].series))

    def fit(self, whole: Band, sites: Sites) -> Fit:
        """The sum of all the bands' fits, at some cells."""
        own = self.cell_model.fit(whole.less(self.larger, self.net, sites))

        def with_larger(of_cells: np.ndarray, of_nodes: np.ndarray) -> np.ndarray:
            return of_cells + self.net.at_cells(of_nodes, sites)

        return Fit(
            slopes=with_larger(own.slopes, self.larger_fit.slopes),
            variance=with_larger(own.variance, self.larger_fit.variance),
            of_locals=list(map(with_larger, own.of_locals, self.larger_fit.of_locals)),
        )


def _band_models(terms: Terms, bands: list[Band], areas: list[np.ndarray]) -> tuple[list[BandModel], Strengths]:
    """The blocks and any local predictors take turns, so that each gets its own part of what they share."""
    rests = [band.series for band in bands]
    for _ in range(2 if terms.locals else 1):
        moments = [Moment.of(rest, area) for rest, area in zip(rests, areas, strict=True)]
        strengths = learn_strengths(terms, moments)
        models = []
        for scale, band in enumerate(bands):
            ridge = Ridge(terms, strengths.variance[scale], strengths.doubt[scale].sum())
            slope_priors = []
            rests[scale] = band.series
            for local, values in zip(terms.locals, band.values, strict=True):
                slopes = Slopes.estimated(ridge, rests[scale], values)
                slope_priors.append(learn_slope_prior(local, slopes, areas[scale], moments[scale].independent))
                rests[scale] = rests[scale] - slopes.shrunk(slope_priors[-1]).value * values[:-1]
            models.append(BandModel(ridge, slope_priors))
    return models, strengths
