predictand: {path: sst.nc, season: NDJFM}
predictors:
  last: {kind: persistence, season: NDJFM}
  trend: {kind: trend}
selection: {methods: [aicc, loo]}
diagnostics: {}
skill: {method: aicc}
noise: {surrogates: 19}
forecast: {year: 2012}
figures: false
