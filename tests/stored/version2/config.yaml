predictand: {path: sst.nc, season: NDJFM}
predictors:
  nino: {path: nino.csv}
  last: {kind: persistence, season: NDJFM}
  trend: {kind: trend}
selection: {methods: [aicc, loo]}
skill: {leads: [1, 2]}
forecast: {issue: 2011-10}
figures: false
