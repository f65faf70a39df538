// Each public function is a filter. Its first parameter is the filter's input.

/// "1500m" | millicores is 1500, and "2" | millicores is 2000.
fn millicores(quantity) {
    let text = quantity.to_string();
    if text.ends_with("m") {
        number(text[0..text.len() - 1]).to_int()
    } else {
        (number(text) * 1000.0).round().to_int()
    }
}

/// An overload gives an optional argument: "250m" | millicores(replicas=3) is 750.
fn millicores(quantity, replicas) {
    millicores(quantity) * replicas
}

private fn number(text) {
    try {
        return parse_float(text);
    } catch {
        throw `${text} is not a CPU quantity`;
    }
}
