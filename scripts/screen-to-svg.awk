# Turns the output of `tmux capture-pane -e` into an SVG. It knows bold, dim, red, green and yellow.

BEGIN {
    CELL = 8.4; LINE = 19; MARGIN = 16
    COLOURS[31] = "red"; COLOURS[32] = "green"; COLOURS[33] = "yellow"
}

function set_style(parameters,    codes, count, i, code) {
    count = split(parameters == "" ? "0" : parameters, codes, ";")
    for (i = 1; i <= count; i++) {
        code = codes[i] + 0
        if (code == 0) weight = colour = ""
        else if (code == 1) weight = "bold"
        else if (code == 2) weight = "dim"
        else if (code == 22) weight = ""
        else if (code == 39) colour = ""
        else if (code in COLOURS) colour = COLOURS[code]
        else if (code != 49) {
            print "cannot draw the style " code > "/dev/stderr"
            exit 1
        }
    }
}

function span(text,    class) {
    gsub(/&/, "\\&amp;", text); gsub(/</, "\\&lt;", text); gsub(/>/, "\\&gt;", text)
    class = weight (weight != "" && colour != "" ? " " : "") colour
    return class == "" || text == "" ? text : "<tspan class=\"" class "\">" text "</tspan>"
}

{
    rest = $0; drawn = ""
    while (match(rest, /\033\[[0-9;]*m/)) {
        drawn = drawn span(substr(rest, 1, RSTART - 1))
        set_style(substr(rest, RSTART + 2, RLENGTH - 3))
        rest = substr(rest, RSTART + RLENGTH)
    }
    drawn = drawn span(rest)
    if (drawn == "") next
    rows = NR
    y = MARGIN + NR * LINE - 5
    body = body "<text x=\"" MARGIN "\" y=\"" y "\" xml:space=\"preserve\">" drawn "</text>\n"
}

END {
    width = columns * CELL + 2 * MARGIN; height = rows * LINE + 2 * MARGIN
    printf "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\"", width, height
    printf " viewBox=\"0 0 %d %d\" role=\"img\">\n", width, height
    print "<title>loop finds agents that are behind, restarts them, and finds them fresh</title>"
    print "<style>"
    print "text { font: 14px Menlo, Consolas, 'DejaVu Sans Mono', monospace; fill: #d7dbe0; white-space: pre }"
    print ".bold { font-weight: bold; fill: #fff } .dim { fill: #8a929c }"
    print ".red { fill: #ff7f78 } .green { fill: #6fd283 } .yellow { fill: #e6c15c }"
    print "</style>"
    print "<rect width=\"100%\" height=\"100%\" rx=\"8\" fill=\"#171a1f\"/>"
    printf "%s</svg>\n", body
}
