// Activations, likelihoods and random numbers. An activation gives its value and its slope.

fn relu(sum: f32) -> vec2f {
    return vec2f(max(sum, 0.0), f32(sum > 0.0));
}

struct Corner {
    half_width: f32,
    curvature: f32,
}

fn corner_of(half_width: f32) -> Corner {
    return Corner(half_width, 0.5 / max(half_width, 1e-20));
}

// A parabola within the corner's half-width, and a ReLU outside it.
fn rounded_relu(sum: f32, corner: Corner) -> vec2f {
    let slope = saturate(sum * corner.curvature + 0.5);
    return vec2f(slope * (sum + corner.half_width - corner.half_width * slope), slope);
}

// Some drivers' tanh overflows on large arguments.
fn hyperbolic_tangent(sum: f32) -> vec2f {
    let value = tanh(clamp(sum, -15.0, 15.0));
    return vec2f(value, 1.0 - value * value);
}

// With the normal distribution function from Abramowitz and Stegun's 26.2.17, as on the CPU.
fn gelu(sum: f32) -> vec2f {
    let size = min(abs(sum), 10.0);
    let density = 0.3989423 * exp(-0.5 * size * size);
    let t = 1.0 / (1.0 + 0.2316419 * size);
    let tail = density * t * (0.31938153 + t * (-0.35656378 + t * (1.7814779 + t * (-1.8212559 + t * 1.3302745))));
    let below = select(tail, 1.0 - tail, sum > 0.0);
    return vec2f(sum * below, below + sum * density);
}

alias Outputs = array<f32, OUTPUTS>;
alias Labels = array<f32, LABELS>;

// One row's loss, and its derivatives with respect to the outputs.
struct Head {
    loss: f32,
    derivatives: Outputs,
}

// A GPU's logarithm has a fixed absolute error near 1, which would swamp a small loss.
fn log_of_one_plus(x: f32) -> f32 {
    let s = x / (2.0 + x);
    let square = s * s;
    let series = 2.0 * s * (1.0 + square * (1.0 / 3.0 + square * (1.0 / 5.0 + square * (1.0 / 7.0 + square / 9.0))));
    return select(log(1.0 + x), series, x < 0.5);
}

// The label is 1 or −1.
fn bernoulli(outputs: Outputs, labels: Labels) -> Head {
    let margin = outputs[0] * labels[0];
    let small = exp(-abs(margin));
    var head: Head;
    head.loss = max(-margin, 0.0) + log_of_one_plus(small);
    head.derivatives[0] = -labels[0] * select(1.0, small, margin > 0.0) / (1.0 + small);
    return head;
}

// The label counts from 1.
fn categorical(outputs: Outputs, labels: Labels) -> Head {
    var highest = 0u;
    var top = outputs[0];
    for (var output = 1u; output < OUTPUTS; output++) {
        highest = select(highest, output, outputs[output] > top);
        top = max(top, outputs[output]);
    }
    var head: Head;
    var others = 0.0;
    for (var output = 0u; output < OUTPUTS; output++) {
        head.derivatives[output] = exp(outputs[output] - top);
        others += select(head.derivatives[output], 0.0, output == highest);
    }
    head.loss = log_of_one_plus(others);
    for (var output = 0u; output < OUTPUTS; output++) {
        let is_label = f32(f32(output + 1u) == labels[0]);
        head.loss += is_label * (top - outputs[output]);
        head.derivatives[output] = head.derivatives[output] / (1.0 + others) - is_label;
    }
    return head;
}

fn gaussian(outputs: Outputs, labels: Labels) -> Head {
    var head: Head;
    for (var output = 0u; output < LABELS; output++) {
        let residual = outputs[output] - labels[output];
        head.loss += 0.5 * residual * residual;
        head.derivatives[output] = residual;
    }
    return head;
}

// Four uniform numbers on (0, 1) from a key and two counters, by the hash pcg4d (Jarzynski and Olano, 2020).
fn uniforms(key: vec2u, purpose: u32, index: u32) -> vec4f {
    var bits = stirred(vec4u(key, purpose, index) * 1664525u + 1013904223u);
    bits = stirred(bits ^ (bits >> vec4u(16u)));
    return (vec4f(bits >> vec4u(9u)) + 0.5) / 8388608.0;
}

fn stirred(before: vec4u) -> vec4u {
    var bits = before;
    bits.x += bits.y * bits.w;
    bits.y += bits.z * bits.x;
    bits.z += bits.x * bits.y;
    bits.w += bits.y * bits.z;
    return bits;
}

// Two standard normal numbers, by Box and Muller's method. A GPU's sine is accurate only from −π to π.
fn normals(uniform: vec2f) -> vec2f {
    let angle = 6.2831853 * (uniform.y - 0.5);
    return sqrt(max(-2.0 * log(uniform.x), 0.0)) * vec2f(cos(angle), sin(angle));
}
