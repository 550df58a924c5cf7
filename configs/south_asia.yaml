# Monsoon rainfall from two CPT files. The observations start in 1979 and the model in 1980; gridsel pairs them by date.
# gridsel downloads the files into its cache. They are NOAA CPC's and ECCC's, from the test data of IRI's PyCPT.
predictand:
  path: https://raw.githubusercontent.com/iri-pycpt/pycpt/268b75c804ca0fcce0954a22f8e9842ac8de2abd/src/cptcore/tests/data/seasonal/SEASONAL_CPCCMAPURD_PRCP_OBS_JUN-SEP_None_2021-05.tsv
  season: JJAS
  units: mm                # both files hold seasonal totals, whatever their labels say
predictors:
  CanCM4i:
    path: https://raw.githubusercontent.com/iri-pycpt/pycpt/49ef6bad0133d8d507990db0bd1f5de688a4ef18/src/cptcore/tests/data/seasonal/SEASONAL_CANCM4I_PRCP_HCST_JUN-SEP_None_2021-05.tsv
    units: mm
  trend: {kind: trend}
forecast: {year: 2021}
output: ../results/south_asia
