//! The terms that a page defines, if it uses them.

pub struct Term {
    pub name: &'static str,
    /// Whether its name is also an everyday word, and so leads to it only as a whole heading.
    is_everyday: bool,
    /// Other phrases that lead to it, separated by `|`.
    also: &'static str,
    pub meaning: &'static str,
}

/// What a link to a heading or a term has after its `#`.
pub fn anchor(title: &str) -> String {
    let words = title.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase()
}

impl Term {
    /// The phrases that have this meaning in this `text`.
    pub fn phrases(&self, text: &str) -> impl Iterator<Item = &'static str> {
        let name = (!self.is_everyday || text == self.name).then_some(self.name);
        name.into_iter().chain(self.also.split('|')).filter(|phrase| !phrase.is_empty())
    }

    pub fn anchor(&self) -> String {
        format!("term-{}", anchor(self.name))
    }
}

/// The terms that this HTML links to.
pub fn used_in(html: &str) -> Vec<&'static Term> {
    let linked: Vec<&str> = html.split("class=\"term\" href=\"#").filter_map(|rest| rest.split('"').next()).collect();
    TERMS.iter().filter(|term| linked.contains(&&*term.anchor())).collect()
}

const fn term(name: &'static str, also: &'static str, meaning: &'static str) -> Term {
    Term { name, is_everyday: false, also, meaning }
}

const fn everyday(name: &'static str, also: &'static str, meaning: &'static str) -> Term {
    Term { is_everyday: true, ..term(name, also, meaning) }
}

#[rustfmt::skip]
pub static TERMS: [Term; 42] = [
    term("ARI", "", "The adjusted Rand index: 1 if two halves of the seeds give the same clusters, and 0 if they agree only by chance."),
    everyday("audit", "the audit", "Seven checks of whether the comparison of cluster masses can be believed."),
    everyday("balance", "balance of layer|balance in hidden layer|balance identity|Balance: a unit", "A hidden unit's squared incoming weights minus its squared outgoing ones. Every tempered posterior has a known mean for it."),
    term("basin", "", "A stretch of the line from which the loss runs down to one minimum."),
    term("cluster mass", "cluster masses|cluster's mass", "The share of the solutions, or of a posterior's draws, that falls in a cluster. Clusters are found by k-means on the solutions."),
    everyday("control", "the control", "Tempered SGD with 1/D = 0, as if the solutions were draws of the prior. It uses no diffusion theory, so the theory must beat it."),
    everyday("coverage", "the coverage", "The share of a posterior's draws that lie among the solutions, in the space that the clusters are made in."),
    everyday("D", "1/D|diffusion constant", "The diffusion constant, which is the temperature of the noise. The theory puts SGD at nβ = 1/D."),
    term("spectral dimension", "d_s|walk dimension", "The paper's dₛ = 2λα, where λ is the LLC. The walk dimension is 2λ/dₛ."),
    everyday("distance", "energy distance|distance from the posterior|distance is between", "Between two samples of networks, the energy distance of their predictions in units of the posterior's own spread. It is 0 only for equal distributions."),
    term("ESS", "", "The effective sample size: the number of independent draws that would be as informative as the chains."),
    term("evidence", "log Z", "The probability of the data under the model, with the weights averaged over the prior. Z is the same without the likelihood's constant, and −log Z is the free energy."),
    term("HMC", "", "Hamiltonian Monte Carlo, a sampler with no bias from its step."),
    term("JS", "", "The Jensen–Shannon divergence, in nats: a symmetric KL that is at most 0.69."),
    term("KL", "", "The Kullback–Leibler divergence between two sets of masses, in nats. It is 0 if they are equal."),
    term("KS", "KS distance|Kolmogorov–Smirnov distance", "The Kolmogorov–Smirnov distance between two distributions of one number: 0 if they are alike, and 1 if they do not overlap."),
    term("Langevin", "", "Gradient descent with added noise, whose steady state is known exactly."),
    term("LLC", "local learning coefficient", "The local learning coefficient: how fast the loss rises near one solution, with the localization γ. Lower is flatter."),
    term("matched nβ", "", "The sample size of the tempered posterior whose median loss is the sample's. No other tempered posterior can be the sample's distribution."),
    everyday("memory", "memory of its initialization|memory in weights|memory is", "How near a twin ends to its own seed: 1 if the initialization decides everything, and 0 if it is forgotten."),
    term("nβ", "sample size nβ", "How many data points a tempered posterior acts as if it had seen. The posterior's is n, or n/s² for a regression with noise s."),
    term("posterior", "", "The prior times the likelihood: the networks that are plausible once the data has been seen."),
    term("predictive TV", "", "The mean, over points, of the total variation between two ensembles' predictions."),
    term("R-hat", "", "How much chains disagree. It is under 1.01 once they have mixed."),
    term("sampling floor", "", "What the same measure gives between two halves of the posterior's own draws. Nothing can be shown to be nearer. Files call it the floor."),
    term("SMC", "replicate", "Sequential Monte Carlo, which samples the reference posterior in independent runs called replicates, each of many networks called particles."),
    term("SGLD", "", "Stochastic gradient Langevin dynamics, the sampler that the paper used. Its chains start at SGD's solutions."),
    term("silhouette", "", "How far the clusters stand apart, from −1 to 1."),
    everyday("solution", "SGD's solutions|the solutions", "The network that SGD ends at from one random seed."),
    term("spread ratio", "", "How much a sample's predictions vary, over how much the posterior's do. Under 1 is overconfident."),
    term("steady state", "", "A distribution that further training or diffusion leaves as it is."),
    term("tempered posterior", "", "The prior times exp(−nβ × the mean loss): a posterior that has seen fewer or more points than there are."),
    term("tempered SGD", "", "SGD's cluster masses, reweighted to predict the posterior's by a rule from the paper's Corollary 3.2: integrated, density, mass or mass_n."),
    term("total variation", "TV", "The most by which two distributions can differ on any event: 0 if they are equal, and 1 if they do not overlap."),
    term("twin", "", "A seed retrained from the same initialization, with other noise or with none."),
    term("virial", "", "A sum over a layer's weights whose mean under any tempered posterior is known exactly, which makes it a check."),
    term("WAIC", "", "Watanabe's estimate of the total log loss on as many new points as were trained on. Lower is better."),
    term("Wasserstein", "", "How far mass must move along the axis of loss to turn one set of masses into another."),
    term("WBIC", "", "Watanabe's estimate of −log evidence from a single temperature. Lower is better."),
    term("α", "", "The exponent by which a seed's distance from its initialization grows with time. Free diffusion has ½."),
    term("λ(n)", "λ(nβ)", "The learning coefficient of the whole posterior, (nβ)² × the variance of the loss. A regular model has half its number of parameters."),
    term("ξ", "D_ξ", "The paper's length scale. It sets each cluster's diffusion constant D_ξ, and is fitted to SGD's masses."),
];
