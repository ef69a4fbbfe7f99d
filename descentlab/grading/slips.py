"""The kinds of slip that an edit can mend, as a student is told of them."""

# In the order in which they are tried: the likeliest and the fewest first.
SLIPS = (
    IN_PLACE := "that assignment makes a new array, and the caller's is left as it was",
    RETURN := "a value there is not returned",
    DROP := "that statement should not be there, or not in that form",
    COPY := "a copy is used there where the array itself is needed, or the reverse",
    SIGN := "a sign there is wrong",
    NO_SIGN := "a sign there is wrong, or missing",
    AXIS := "the axis there is wrong, or missing",
    COMPARISON := "a comparison there is wrong",
    ORDER := "two things there are the wrong way round",
    INDEX := "an index there is wrong, missing or not needed",
    EXTRA := "something there should not be there",
    BRACKET := "the brackets there group the wrong things",
    OPERATOR := "an operator there is wrong",
    MOVE := "that statement comes too early, or too late",
    INDENT := "that statement belongs inside a loop or branch that it is outside, or the reverse",
    CONSTANT := "a constant there is wrong",
    OFF_BY_ONE := "something there is off by one",
    FUNCTION := "a function there is not the one that you need",
    NAME := "a variable or value there is not the one that you need",
    MISSING := "an operation there is missing, or is not the one that you need",
    FACTOR := "a factor is missing there, or is on the wrong term",
    ARGUMENT := "a call there lacks an argument",
    TERM := "a term is missing there",
)
# An edit of these kinds may work by luck or by switching code off, and then its kind misleads.
DOUBTFUL = SLIPS[SLIPS.index(INDENT) :]
# An edit of these kinds replaces or removes what is written. Any other adds or moves something,
# which can often be done on any of several lines.
REPLACING = SIGN, AXIS, COMPARISON, ORDER, INDEX, EXTRA, OPERATOR, CONSTANT, FUNCTION, NAME
UNSURE = "one small change there would make the failing cases pass"
# An edit of these kinds stops an exception by accident, as when a term broadcasts a number.
OF_VALUES_ONLY = FACTOR, TERM
