"""The least cost over all inputs of a channel, and over all strategies that use it many times.

`sensor` turns a channel into the linear map of the programme, `problem` states that programme, `certificate` checks any
guess at it, and `cost` is the way in. `strategies` and `gain` go from one use to many.
"""
