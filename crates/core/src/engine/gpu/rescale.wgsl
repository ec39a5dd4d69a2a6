// Draws each hidden unit's scale afresh, by the Metropolis move that kernel/rescale.rs describes.

struct Layer {
    first_vector: u32,
    input_vectors: u32,
    outputs: u32,
}

// The squares of four weights, in units of the prior's σ.
fn prior_squares(vector: u32) -> vec4f {
    return stiffness(vector) * weights[vector] * weights[vector];
}

// The factor for a unit's incoming weights, which is 1 if the move is rejected.
fn scale_factor(incoming: f32, outgoing: f32, excess: f32, uniform: vec4f) -> f32 {
    if min(incoming, outgoing) < 1e-15 {
        return 1.0;
    }
    let root = sqrt(excess * excess + 4.0 * incoming * outgoing);
    let sum = root + abs(excess);
    let mode = 0.5 * log(select(2.0 * outgoing / sum, sum / (2.0 * incoming), excess >= 0.0));
    let normal = normals(uniform.xy).x;
    let log_factor = mode + normal / sqrt(2.0 * root);
    let factor = exp(log_factor);
    let square = factor * factor;
    let log_target_ratio = excess * log_factor - 0.5 * (incoming * (square - 1.0) + outgoing * (1.0 / square - 1.0));
    let log_proposal_ratio = root * mode * mode - 0.5 * normal * normal;
    return select(1.0, factor, log(uniform.z) < log_target_ratio - log_proposal_ratio);
}

fn factor_of(layer: Layer, unit: u32) -> f32 {
    return select(1.0, scratch[unit].x, unit < layer.outputs);
}

// For the units that are the outputs of one layer and the inputs of the next.
fn rescale_layer(thread: u32, key: vec2u, below: Layer, above: Layer, excess: f32) {
    for (var unit = thread; unit < below.outputs; unit += THREADS) {
        var incoming = 0.0;
        for (var part = 0u; part < below.input_vectors; part++) {
            incoming += dot(prior_squares(below.first_vector + unit * below.input_vectors + part), vec4f(1.0));
        }
        var outgoing = 0.0;
        for (var output = 0u; output < above.outputs; output++) {
            outgoing += prior_squares(above.first_vector + output * above.input_vectors + unit / 4u)[unit % 4u];
        }
        scratch[unit] = vec4f(scale_factor(incoming, outgoing, excess, uniforms(key, above.first_vector, unit)));
    }
    workgroupBarrier();
    for (var vector = thread; vector < below.outputs * below.input_vectors; vector += THREADS) {
        weights[below.first_vector + vector] *= factor_of(below, vector / below.input_vectors);
    }
    for (var vector = thread; vector < above.outputs * above.input_vectors; vector += THREADS) {
        let unit = 4u * (vector % above.input_vectors);
        weights[above.first_vector + vector] /= vec4f(
            factor_of(below, unit),
            factor_of(below, unit + 1u),
            factor_of(below, unit + 2u),
            factor_of(below, unit + 3u),
        );
    }
    workgroupBarrier();
}
