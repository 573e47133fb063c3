"""Readings to networks and steps, and the model's verdicts to results. Start at `engine`.

Which sensor:  admission, roster, strangers, rules (the settings), quantities (what a name says), changes (commands).
Which step:    network, arrivals (repeats, late readings), steps (gathering), clock, cadence, fills, table (wide files).
What verdict:  screening, matrix (sensors as rows), learner (the recovery), kinds, counter.
What result:   policy (what may be replaced), results, health (events).
Around them:   scheduler, collector, snapshot, format1, views.
"""
