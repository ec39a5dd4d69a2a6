// Some leapfrog steps of one HMC trajectory in each workgroup. layout.rs says where things lie, and shader.rs writes the
// constants and the functions that depend on the network. The host makes the Metropolis test.

// The bindings' records are as in kernel.rs.
struct Dispatch {
    first_walker: u32,
    first_step: u32,
    end_step: u32,
    points: u32,
}

struct Rows {
    first: u32,
    count: u32,
}

struct Row {
    index: u32,
    factor: f32,
}

struct Walker {
    key: vec2u,
    start: u32,
    kept: u32,
    end: u32,
    centre: u32,
    momentum: u32,
    scales: u32,
    gammas: u32,
    force: Rows,
    steps: u32,
    period: u32,
    flags: u32,
    step_size: f32,
    nbeta: f32,
    corner: f32,
    least_nbeta: f32,
    most_nbeta: f32,
    padding: u32,
}

const DRAWS_MOMENTUM = 1u;
const RESCALES = 2u;
const DRAWS_NOISE = 4u;

struct Progress {
    nbeta: f32,
    step_size: f32,
    noise_heat: f32,
    steps_done: u32,
    // The summed loss, the rise in the rest of the energy, the squared jump, and the rise in the subset's summed loss.
    sums: array<vec4f, PARTIAL_SUMS>,
}

@group(0) @binding(0) var<storage> dispatch: Dispatch;
@group(0) @binding(1) var<storage> table: array<vec4f>;
// All the rows, and then the subsets.
@group(0) @binding(2) var<storage> row_lists: array<Row>;
// The prior's precisions, and then the walkers' step scales and their thermostats' Gamma draws.
@group(0) @binding(3) var<storage> numbers: array<vec4f>;
@group(0) @binding(4) var<storage> walkers: array<Walker>;
@group(0) @binding(5) var<storage, read_write> pool: array<vec4f>;
// Each thread's own part of its walker's sums, between dispatches.
@group(0) @binding(6) var<storage, read_write> own_sums: array<vec4f>;
@group(0) @binding(7) var<storage, read_write> progress: array<Progress>;

var<workgroup> weights: array<vec4f, VECTORS>;
var<workgroup> scratch: array<vec4f, SCRATCH_VECTORS>;
var<workgroup> terms: array<vec4f, THREADS>;

fn stiffness(vector: u32) -> vec4f {
    return numbers[vector];
}

// Past the end of the list, it is a row that counts for nothing.
fn row_at(rows: Rows, place: u32) -> Row {
    let row = row_lists[rows.first + min(place, rows.count - 1u)];
    return Row(row.index, select(0.0, row.factor, place < rows.count));
}

// This thread's part of the rows' summed loss.
fn own_loss(thread: u32, rows: Rows) -> f32 {
    var sum = 0.0;
    for (var place = thread; place < rows.count; place += THREADS) {
        let row = row_at(rows, place);
        sum += row.factor * row_loss(row.index);
    }
    return sum;
}

// Four outputs by four inputs of one layer's gradient, over one slice of the rows.
struct Tile {
    inputs: u32,
    deltas: u32,
    sums: u32,
    stride: u32,
    is_needed: bool,
}

fn tile_of_layer(index: u32, first_tile: u32, input_vectors: u32, first_line: u32) -> Tile {
    let slice = min(index / TILES, SLICES - 1u);
    let input = (index % TILES - first_tile) % input_vectors;
    let output = (index % TILES - first_tile) / input_vectors;
    let first_row = slice * (THREADS / SLICES);
    return Tile(
        (first_line + input) * LINE_LENGTH + first_row,
        (first_line + input_vectors + output) * LINE_LENGTH + first_row,
        slice * VECTORS + 4u * (first_tile + output * input_vectors) + input,
        input_vectors,
        index < TILES * SLICES,
    );
}

fn outer_product(tile: Tile, row: u32) -> mat4x4f {
    let inputs = scratch[tile.inputs + row];
    let deltas = scratch[tile.deltas + row];
    return mat4x4f(deltas.x * inputs, deltas.y * inputs, deltas.z * inputs, deltas.w * inputs);
}

fn store_tile(tile: Tile, sums: mat4x4f) {
    if tile.is_needed {
        scratch[tile.sums] = sums[0];
        scratch[tile.sums + tile.stride] = sums[1];
        scratch[tile.sums + 2u * tile.stride] = sums[2];
        scratch[tile.sums + 3u * tile.stride] = sums[3];
    }
}

// Gives the sum of the terms of the threads `first`, `first + stride` and so on.
fn sum_over_threads(thread: u32, term: vec4f, first: u32, stride: u32) -> vec4f {
    terms[thread] = term;
    workgroupBarrier();
    var sum = vec4f();
    for (var other = first; other < THREADS; other += stride) {
        sum += terms[other];
    }
    workgroupBarrier();
    return sum;
}

// This thread's part of the prior's energy and the kinetic energy.
fn own_energy(thread: u32, walker: Walker) -> f32 {
    var sum = 0.0;
    for (var vector = thread; vector < VECTORS; vector += THREADS) {
        let gap = weights[vector] - pool[walker.centre + vector];
        let momentum = pool[walker.momentum + vector];
        sum += dot(stiffness(vector) * gap, gap) + dot(momentum, momentum);
    }
    return 0.5 * sum;
}

// Scales the momentum, and moves it by `kick` times the force. Then it moves the weights by `drift` times the momentum.
// It returns this thread's part of the kinetic energy.
fn kick_and_drift(thread: u32, walker: Walker, nbeta: f32, momentum_factor: f32, kick: f32, drift: f32) -> f32 {
    var squares = 0.0;
    for (var vector = thread; vector < VECTORS; vector += THREADS) {
        var slope = vec4f();
        for (var slice = 0u; slice < SLICES; slice++) {
            slope += scratch[slice * VECTORS + vector];
        }
        let pull = stiffness(vector) * (weights[vector] - pool[walker.centre + vector]);
        let force = nbeta / f32(walker.force.count) * slope + pull;
        let scale = numbers[walker.scales + vector];
        let momentum = momentum_factor * pool[walker.momentum + vector] - kick * scale * force;
        pool[walker.momentum + vector] = momentum;
        weights[vector] += drift * scale * momentum;
        squares += dot(momentum, momentum);
    }
    return 0.5 * squares;
}

// Keeps the weights that a rejected move goes back to, and draws the momentum. The padding has no scale, and gets none.
fn begin(thread: u32, walker: Walker) {
    if (walker.flags & RESCALES) != 0u {
        rescale_units(thread, walker.key);
    }
    for (var vector = thread; vector < VECTORS; vector += THREADS) {
        pool[walker.kept + vector] = weights[vector];
        if (walker.flags & DRAWS_MOMENTUM) != 0u {
            let uniform = uniforms(walker.key, 0u, vector);
            let is_parameter = numbers[walker.scales + vector] > vec4f();
            pool[walker.momentum + vector] = select(vec4f(), vec4f(normals(uniform.xy), normals(uniform.zw)), is_parameter);
        }
    }
}

@compute @workgroup_size(THREADS)
fn trajectories(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let index = dispatch.first_walker + group.x;
    let walker = walkers[index];
    if dispatch.first_step > walker.steps {
        return;
    }
    let is_new = dispatch.first_step == 0u;
    for (var vector = thread; vector < VECTORS; vector += THREADS) {
        weights[vector] = pool[select(walker.end, walker.start, is_new) + vector];
    }
    workgroupBarrier();
    var nbeta = select(progress[index].nbeta, walker.nbeta, is_new);
    var step_size = select(progress[index].step_size, walker.step_size, is_new);
    var noise_heat = select(progress[index].noise_heat, 0.0, is_new);
    var steps_done = select(progress[index].steps_done, 0u, is_new);
    var sums = own_sums[index * THREADS + thread];
    if is_new {
        begin(thread, walker);
        sums = vec4f(0.0, -own_energy(thread, walker), 0.0, 0.0);
    }

    // The force is computed once more than there are steps, and the first and the last time give half a kick.
    let end_step = min(dispatch.end_step, walker.steps + 1u);
    for (var step = dispatch.first_step; step < end_step; step++) {
        let from_an_end = min(step, walker.steps - step);
        let is_last = step == walker.steps;
        let refreshes = from_an_end > 0u && from_an_end % walker.period == 0u;
        let draws_noise = refreshes && (walker.flags & DRAWS_NOISE) != 0u;
        if is_last || draws_noise {
            sums.x = own_loss(thread, Rows(0u, dispatch.points));
        }
        if from_an_end == 0u && walker.force.first > 0u {
            sums.w = own_loss(thread, walker.force) - sums.w;
        }
        sum_gradient(thread, walker.force, corner_of(walker.corner));

        // The thermostat acts in the middle of a kick, as thermostat.rs describes.
        var momentum_factor = 1.0;
        if refreshes {
            let kinetic = kick_and_drift(thread, walker, nbeta, 1.0, 0.5 * step_size, 0.0);
            let totals = sum_over_threads(thread, vec4f(kinetic, sums.x, 0.0, 0.0), 0u, 1u);
            let gammas = numbers[walker.gammas + 2u * (from_an_end / walker.period - 1u) + u32(from_an_end < step)];
            momentum_factor = sqrt(gammas.x / totals.x);
            sums.y -= kinetic * (momentum_factor * momentum_factor - 1.0);
            let loss = totals.y / f32(dispatch.points);
            if draws_noise && gammas.y >= walker.least_nbeta * loss && gammas.y <= walker.most_nbeta * loss {
                let drawn = gammas.y / loss;
                noise_heat += (drawn - nbeta) * loss;
                step_size *= sqrt(nbeta / drawn);
                nbeta = drawn;
            }
        }
        let kick = select(1.0, 0.5, from_an_end == 0u || refreshes) * step_size;
        kick_and_drift(thread, walker, nbeta, momentum_factor, kick, select(step_size, 0.0, is_last));
        workgroupBarrier();
    }

    sums.z = 0.0;
    for (var vector = thread; vector < VECTORS; vector += THREADS) {
        pool[walker.end + vector] = weights[vector];
        let jump = weights[vector] - pool[walker.kept + vector];
        sums.z += dot(stiffness(vector) * jump, jump);
    }
    if end_step > walker.steps {
        sums.y += own_energy(thread, walker);
    }
    own_sums[index * THREADS + thread] = sums;
    storageBarrier();
    let partial_sum = sum_over_threads(thread, sums, thread, PARTIAL_SUMS);
    if thread < PARTIAL_SUMS {
        progress[index].sums[thread] = partial_sum;
    }
    if thread == 0u {
        progress[index].nbeta = nbeta;
        progress[index].step_size = step_size;
        progress[index].noise_heat = noise_heat;
        // A software device ends all of a shader's loops after a fixed number of turns, and says nothing. The last loop
        // therefore counts the steps, and has at least two turns.
        for (var step = dispatch.first_step; step <= end_step; step++) {
            progress[index].steps_done = steps_done;
            steps_done++;
        }
    }
}
