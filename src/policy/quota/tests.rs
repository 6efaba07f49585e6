use super::*;
use crate::base::random::Key;

fn node(parent: Option<usize>, nominal: i64, borrowing: Option<i64>, lending: Option<i64>) -> QuotaSpec {
    QuotaSpec { parent, weight: 1.0, limits: vec![(0, Limits { nominal, borrowing, lending })] }
}

/// The root 0 has the group 1 and the leaf 4; the group has the leaves 2 and 3.
fn two_levels() -> Tree {
    let specs = [
        node(None, 2, None, None),
        node(Some(0), 0, Some(3), Some(4)),
        node(Some(1), 4, None, Some(3)),
        node(Some(1), 6, Some(1), None),
        node(Some(0), 5, None, None),
    ];
    Tree::new(&specs, vec![0])
}

fn using<'t>(tree: &'t Tree, amounts: &[(usize, i64)]) -> Usage<'t> {
    let mut usage = Usage::new(tree);
    amounts.iter().for_each(|&(leaf, amount)| usage.book(leaf, &[(0, amount)], 1));
    usage
}

#[test]
fn quota_adds_up_from_what_children_lend() {
    let tree = two_levels();
    assert_eq!([0, 1, 2, 3, 4].map(|node| tree.quota(node, 0)), [11, 9, 4, 6, 5]);
    assert_eq!([2, 3, 4].map(|leaf| tree.potential(leaf, 0)), [13, 7, 11]);
    assert_eq!([0, 1, 2].map(|node| tree.height(node)), [2, 1, 0]);
    assert_eq!([tree.branch(0, 2), tree.branch(1, 2), tree.branch(1, 4)], [Some(1), Some(2), None]);
}

#[test]
fn what_is_available_follows_the_limits_on_the_way_up() {
    let tree = two_levels();
    for (amounts, available) in [
        (&[][..], [13, 7, 11]),
        (&[(2, 1)], [12, 7, 11]),
        (&[(4, 11)], [6, 5, 0]),
        (&[(3, 7)], [6, 0, 9]),
        (&[(2, 13)], [0, 0, 4]),
        (&[(2, 6), (4, 11)], [0, 0, 0]),
    ] {
        let usage = using(&tree, amounts);
        assert_eq!([2, 3, 4].map(|leaf| usage.available(leaf, 0)), available, "{amounts:?}");
    }
}

#[test]
fn the_lender_is_the_lowest_node_with_room() {
    let tree = two_levels();
    let usage = using(&tree, &[(3, 2)]);
    assert_eq!(
        [4, 5, 8, 9, 15, 16].map(|more| usage.lender(2, 0, more)),
        [2, 1, 1, 0, 0, 9].map(|n| (n < 9).then_some(n))
    );
}

#[test]
fn shares_follow_the_dominant_resource_and_the_weight() {
    let limits = |nominal| (0..3).map(|column| (column, Limits { nominal, ..Limits::default() })).collect();
    let leaf = |weight| QuotaSpec { parent: Some(0), weight, limits: limits(2) };
    let specs = [QuotaSpec { parent: None, weight: 1.0, limits: limits(4) }, leaf(1.0), leaf(2.0), leaf(0.0)];
    let tree = Tree::new(&specs, vec![0, 0, 1]);
    let share = |leaf: usize, charge: &[(usize, i64)]| {
        let mut usage = Usage::new(&tree);
        usage.book(leaf, charge, 1);
        usage.share(leaf)
    };
    assert_eq!(share(1, &[(0, 2), (2, 2)]), Share::default());
    assert_eq!(share(1, &[(0, 3), (1, 3)]), Share::new(100.0, 1.0, true));
    assert_eq!(share(1, &[(0, 3), (2, 5)]), Share::new(300.0, 1.0, true));
    assert_eq!(share(2, &[(2, 4)]), share(1, &[(2, 3)]));
    assert!(share(3, &[(0, 3)]) > share(1, &[(2, 10)]) && share(3, &[(0, 2)]) == Share::default());
}

#[test]
fn nodes_under_a_cycle_are_cut_loose() {
    let specs = [Some(1), Some(0), Some(0), None, Some(3)].map(|parent| node(parent, 1, None, None));
    let tree = Tree::new(&specs, vec![0]);
    assert_eq!([0, 1, 2, 3, 4].map(|node| tree.is_under_cycle(node)), [true, true, true, false, false]);
}

#[test]
fn charges_that_fit_never_exceed_a_limit_and_leave_nothing_behind() {
    for case in 0..300 {
        let mut draws = Key::default().with(case).stream();
        let mut specs = vec![node(None, draws.below(4) as i64, None, None)];
        for index in 1..10 {
            let [borrowing, lending] = [(); 2].map(|()| Some(draws.below(12) as i64).filter(|&limit| limit < 6));
            specs.push(node(Some(draws.below(index.min(4))), draws.below(6) as i64, borrowing, lending));
        }
        let tree = Tree::new(&specs, vec![0]);
        let (mut usage, mut held) = (Usage::new(&tree), Vec::<(usize, i64)>::new());
        for _ in 0..60 {
            let (leaf, amount) = (4 + draws.below(6), 1 + draws.below(4) as i64);
            if usage.fits(leaf, &[(0, amount)]) {
                usage.book(leaf, &[(0, amount)], 1);
                held.push((leaf, amount));
            } else if !held.is_empty() {
                let (leaf, amount) = held.swap_remove(draws.below(held.len()));
                usage.book(leaf, &[(0, amount)], -1);
            }
            for (top, spec) in specs.iter().enumerate() {
                let is_below = |node: usize| tree.path(node).any(|above| above == top);
                let used: i64 = held.iter().filter(|job| is_below(job.0)).map(|job| job.1).sum();
                let nominal: i64 =
                    (0..10).filter(|&node| is_below(node)).map(|node| specs[node].limits[0].1.nominal).sum();
                let borrowing = if top == 0 { 0 } else { spec.limits[0].1.borrowing.unwrap_or(UNLIMITED) };
                assert!(used <= nominal + borrowing && usage.available(top, 0) >= 0, "case {case}");
                let is_listed = tree.parent(top).is_some_and(|parent| usage.borrowers(parent).contains(&top));
                assert_eq!([is_listed, usage.share(top).borrows], [usage.borrows(top, 0, 0); 2], "case {case}");
            }
        }
        held.iter().for_each(|&(leaf, amount)| usage.book(leaf, &[(0, amount)], -1));
        assert!((0..10).all(|node| usage.used(node, 0) == 0), "case {case}");
    }
}
