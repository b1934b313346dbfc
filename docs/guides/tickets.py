"""All four methods on Banking77's customer queries, and then a classifier. Pictures go to the current folder."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline

import fastvec
from fastvec import evaluate, plot
from fastvec.sklearn import Embedder, TextClassifier

INTENTS = ["passcode_forgotten", "card_delivery_estimate", "edit_personal_details", "exchange_via_app", "age_limit"]

print("## The corpus")
training, test = fastvec.datasets.banking77()
corpus = fastvec.Corpus.build(training.documents)
print(corpus, f"{training.documents[0]!r} is labelled {training.labels[0]}", sep="\n")

print("## Four methods")
for row in fastvec.compare(corpus, labelled=training, test=test):
    print(f"{row['vectors']:9} purity {row['purity']:.3f}  probe {row['probe']:.3f}")

print("## The map")
model = fastvec.train(corpus)
purity = evaluate.purity(model, *training)
print(purity)
by_intent = {intent: [word for word, label in purity.word_labels.items() if label == intent] for intent in INTENTS}
words = [word for found in by_intent.values() for word in found[-7:]]  # The rarest, which are the most telling.
plot.word_map(model, words, purity.word_labels).savefig("tickets-map.png")

print("## Counts and PMI")
counts = fastvec.cooccurrence(corpus)
chosen = ["my", "the", "card", "lost", "stolen", "pin", "change", "top", "up", "exchange", "rate", "cash", "atm"]
print("my card:", counts["my", "card"], "lost stolen:", counts["lost", "stolen"])
plot.heat_map(counts, chosen, "counts").savefig("tickets-counts.png")
plot.heat_map(counts, chosen, "ppmi").savefig("tickets-ppmi.png")
fit = evaluate.pmi_fit(model, counts)
print(f"r = {fit.r:.2f} over {len(fit.pairs):,} pairs, slope {fit.slope:.2f}")
plot.pmi_fit(fit).savefig("tickets-pmi.png")

print("## What averaging loses")
probe = evaluate.probe(model, *training, test=test)
print(f"mean vectors {probe.accuracy:.3f}, TF-IDF {probe.tfidf:.3f}, log-count rows {probe.log_counts:.3f}")
first = "I would like to know why my top up is still pending"
for other in ("I would like to know why my top up is still failing", "top-up pending"):
    print(f"{model.similarity(*model.embed([first, other])):.2f}  {first!r} and {other!r}")

print("## Features for a classifier")
classifier = make_pipeline(Embedder(), LogisticRegression(max_iter=1000)).fit(*training)
print(f"accuracy {classifier.score(*test):.3f}")

print("## Routing tickets")
router = fastvec.train_classifier(*training)
score = evaluate.classification(router, *test)
print(score, score.answered[:3], sep="\n")
tickets = ["my new card still hasn't turned up", "why was I charged for taking out cash?", "it does not work"]
for ticket, likely in zip(tickets, router.top(tickets, k=1, threshold=0.8), strict=True):
    print(f"{ticket!r} goes to {likely[0][0] if likely else 'a person'}")
plot.confusions(score, 14).savefig("tickets-confusions.png")

print("## Ten labels a class")
labels = np.array(training.labels, object)
generator = np.random.default_rng(0)
few = np.concatenate([generator.permutation(np.flatnonzero(labels == label))[:10] for label in router.labels])
partly = np.full(len(labels), None)
partly[few] = labels[few]
alone = fastvec.train_classifier([training.documents[row] for row in few], labels[few])
taught = fastvec.train_classifier(training.documents, partly, unlabelled=True)
print(f"{len(few)} labelled tickets alone: {evaluate.classification(alone, *test).accuracy:.3f}")
print(f"with the others, unlabelled: {evaluate.classification(taught, *test).accuracy:.3f}")

print("## Finding mislabelled rows")
spoiled = generator.choice(len(labels), len(labels) // 50, replace=False)
noisy = labels.copy()
noisy[spoiled] = generator.choice(router.labels, len(spoiled))
folds = StratifiedKFold(5, shuffle=True, random_state=0)
probabilities = cross_val_predict(TextClassifier(), training.documents, noisy, cv=folds, method="predict_proba")
classes, given = np.unique(noisy, return_inverse=True)
suspects = np.argsort(probabilities[np.arange(len(noisy)), given])[: len(spoiled)]
print(f"{np.isin(suspects, spoiled).sum()} of the {len(suspects)} least likely labels are those that were spoiled")
for row in suspects[~np.isin(suspects, spoiled)][:2]:
    print(
        f"{training.documents[row]!r} is labelled {noisy[row]}, and looks like {classes[probabilities[row].argmax()]}"
    )
