# Every word of bulletin.html. To translate it, copy this file, and name your copy in the config as bulletin.words.
# Keep each {blank} as it is spelt. A phrase that you leave out stays in English. Save it as UTF-8.
language: en
direction: ltr
decimal_mark: "."
months: [January, February, March, April, May, June, July, August, September, October, November, December]

title: Seasonal outlook
heading: "{quantity}, {season}"
one_month: "{month} {year}"
within_a_year: "{first} to {last} {year}"
across_years: "{first} {first_year} to {last} {year}"
issued: "Issued in {month} {year}"

below: Below normal
normal: Near normal
above: Above normal
map: The favoured outcome, and its chance
no_leaning: No outcome is favoured
too_dry: Usually too dry for an outlook
no_forecast: No outlook

station: Station
zone: Zone
normal_range: Normal range
range: "{low} to {high}"
more_places: "This page has room for only {shown} of the {count} places."
range_on_map: "The normal range differs from place to place. It is typically {typical}: from {lowest} where values are low, to {highest} where they are high."
meaning: "The normal range holds the middle years of {years}."
thirds: A season is as often below it as within it or above it.
chances: The outlook says how the chances have shifted this time. Even the least likely outcome can happen.

trust_heading: How far to trust it
trust_good: Tried on past years, outlooks like this one did clearly better than expecting a normal season.
trust_some: Tried on past years, outlooks like this one did a little better than expecting a normal season, but that may have been luck. Use it with care.
trust_none: Tried on past years, outlooks like this one did no better overall than expecting a normal season. Do not rely on it.
trust_unknown: This outlook has not been tried on past years.
trust_places: Regions where they did no better are shown without a favoured outcome.

caution_heading: Take care
caution_beyond_range: "Some of the data behind this outlook lie outside the range of past years ({names}), so it is less sure than usual."
caution_beyond_range_in_part: "At {percent}% of the places, some of the data behind it lie outside the range of past years ({names})."
caution_left_out: "Some climate models could not be used this time ({names})."
caution_late: "The newest data had not come in, so older data were used ({names})."
caution_far_ahead: "This outlook looks nearly a year ahead of its data ({names})."
caution_old_record: "The observations ended long ago, so the outlook does not carry on their trend ({names})."
