//! The few statistics that the table shows.

/// The value below which `share` of `values` lie, interpolated. `values` is not empty.
fn quantile(values: &[f64], share: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let place = share * (sorted.len() - 1) as f64;
    let (below, above) = (
        sorted[place.floor() as usize],
        sorted[place.ceil() as usize],
    );
    below + (above - below) * place.fract()
}

pub(crate) fn median(values: &[f64]) -> f64 {
    quantile(values, 0.5)
}

/// Half the distance between the quartiles. One value has no spread.
pub(crate) fn spread(values: &[f64]) -> Option<f64> {
    (values.len() > 1).then(|| (quantile(values, 0.75) - quantile(values, 0.25)) / 2.0)
}

pub(crate) fn geometric_mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    (values.map(f64::ln).sum::<f64>() / count).exp()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outlier_moves_neither_median_nor_spread() {
        let values = [4.0, 1.0, 900.0, 2.0, 3.0];
        assert_eq!((median(&values), spread(&values)), (3.0, Some(1.0)));
    }

    #[test]
    fn few_values() {
        assert_eq!(
            (median(&[2.0, 1.0]), spread(&[2.0, 1.0])),
            (1.5, Some(0.25))
        );
        assert_eq!((median(&[2.0]), spread(&[2.0])), (2.0, None));
    }

    #[test]
    fn the_mean_is_geometric() {
        assert!((geometric_mean([1.0, 2.0, 32.0].into_iter()) - 4.0).abs() < 1e-12);
    }
}
