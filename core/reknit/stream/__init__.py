"""Readings to networks and steps, and the model's verdicts to results. Start at `engine`.

Which sensor:  admission, roster, rules (the settings), quantities (what a quantity's name says), changes (commands).
Which step:    network (repeats, late readings), steps (gathering), clock, cadence, dues (fills), table (wide files).
What verdict:  group, matrix (sensors as rows), learner (the recovery), screening, kinds, counter,
               policy (what may be replaced), results, health (events).
Around them:   scheduler, ledger, snapshot, views.
"""
