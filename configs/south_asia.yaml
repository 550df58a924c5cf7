# Monsoon rainfall from two CPT files, whose years are offset by one. docs/data.md says where the files come from.
predictand:
  path: ../../shared/data/fields/SEASONAL_CPCCMAPURD_PRCP_OBS_JUN-SEP_None_2021-05.tsv
  season: JJAS
  units: mm                # both files hold seasonal totals, whatever their labels say
predictors:
  CanCM4i: {path: ../../shared/data/fields/SEASONAL_CANCM4I_PRCP_HCST_JUN-SEP_None_2021-05.tsv, units: mm}
  trend: {kind: trend}
forecast: {year: 2021}
output: ../results/south_asia
