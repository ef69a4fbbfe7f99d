"""The kinds of slip that an edit can mend, as a student is told of them."""

# In the order in which they are tried: the likeliest and the fewest first.
SLIPS = (
    IN_PLACE := "that assignment makes a new array, and the caller's is left as it was",
    RETURN := "a value there is not returned",
    SIGN := "a sign there is wrong",
    AXIS := "the axis there is wrong, or missing",
    COMPARISON := "a comparison there is wrong",
    ORDER := "two things there are the wrong way round",
    INDEX := "an index there is wrong, missing or not needed",
    EXTRA := "something there should not be there",
    COPY := "a copy is used there where the array itself is needed, or the reverse",
    BRACKET := "the brackets there group the wrong things",
    OPERATOR := "an operator there is wrong",
    MOVE := "that statement comes too early, or too late",
    INDENT := "that statement belongs inside a loop or branch that it is outside, or the reverse",
    CONSTANT := "a constant there is wrong",
    OFF_BY_ONE := "something there is off by one",
    FUNCTION := "a function there is not the one that you need",
    NAME := "a variable or value there is not the one that you need",
    MISSING := "an operation is missing there",
    FACTOR := "a factor is missing there",
    ARGUMENT := "a call there lacks an argument",
    TERM := "a term is missing there",
)
# An edit of these kinds may work by switching code off, and then its kind would mislead.
DOUBTFUL = SLIPS[SLIPS.index(CONSTANT) :]
UNSURE = "one small change there would put it right"
