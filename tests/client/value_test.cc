#include "grove/client/value.h"

#include <cmath>

#include "tests/client/support.h"

namespace grove {
namespace {

TEST(ValueTest, ReadsXmlLiteralsAsTheTypeAskedFor) {
  EXPECT_EQ(Value(" 0.1 ").As<double>().value(), 0.1);
  EXPECT_EQ(Value("-3").As<int>().value(), -3);
  EXPECT_EQ(Value("5.0").As<int>().value(), 5);
  EXPECT_TRUE(Value("True").As<bool>().value());
  EXPECT_FALSE(Value("0").As<bool>().value());
  EXPECT_THAT(Value("1;2.5;").As<std::vector<double>>().value(), ElementsAre(1, 2.5));
  EXPECT_THAT(Value("[1, 2]").As<std::vector<int>>().value(), ElementsAre(1, 2));
  EXPECT_THAT(Value("").As<std::vector<std::string>>().value(), IsEmpty());
  EXPECT_EQ(Value(R"(json:{"x": 2})").As<Values>()->Get<int>("x").value(), 2);
}

TEST(ValueTest, KeepsEveryDigitOfALargeIntegerInText) {
  EXPECT_EQ(Value("9007199254740993").As<int64_t>().value(), 9007199254740993);
  EXPECT_EQ(Value("18446744073709551615").As<uint64_t>().value(), UINT64_MAX);
  EXPECT_THAT(Value("9007199254740993.0").As<int64_t>(), IsInvalid("an integer"));
}

TEST(ValueTest, RefusesAConversionThatWouldLoseInformation) {
  EXPECT_THAT(Value(1.5).As<int>(), IsInvalid("but got 1.5"));
  EXPECT_THAT(Value(256).As<uint8_t>(), IsInvalid("from 0 to 255"));
  EXPECT_THAT(Value(-1).As<uint64_t>(), IsInvalid("but got -1"));
  EXPECT_THAT(Value(std::ldexp(1.0, 63)).As<int64_t>(), IsInvalid("an integer"));
  EXPECT_THAT(Value(1e300).As<float>(), IsInvalid("no larger than"));
  EXPECT_THAT(Value("nan").As<double>(), IsInvalid("a number"));
  EXPECT_THAT(Value("3 m").As<double>(), IsInvalid("expected a number, but got \"3 m\""));
  EXPECT_THAT(Value("maybe").As<bool>(), IsInvalid("true or false"));
  EXPECT_THAT(Value(2).As<bool>(), IsInvalid("true or false"));
  EXPECT_THAT(Value().As<std::string>(), IsInvalid("but got null"));
  EXPECT_THAT(Value("1;x").As<std::vector<int>>(), IsInvalid("\"x\""));
}

TEST(ValueTest, EscapesControlCharactersInErrors) {
  EXPECT_THAT(Value("\x1b[2J").As<int>(), IsInvalid("\\x1b[2J"));
}

TEST(ValueTest, SurvivesJson) {
  const Value value = Values{{"path", std::vector<int>{1, 2}}, {"name", "åsa"}, {"ok", true}};
  EXPECT_EQ(Value::FromJson(value.ToJson()).value(), value);
  EXPECT_THAT(Value::FromJson("{oops"), IsInvalid("is not JSON"));
}

TEST(ValuesTest, NamesTheKeyInErrors) {
  const Values values = {{"speed", "fast"}};
  EXPECT_THAT(values.Get<double>("speed"), IsInvalid("\"speed\": expected a number"));
  EXPECT_THAT(values.Get("goal"), FailsWith(absl::StatusCode::kNotFound, "\"goal\""));
}

}  // namespace
}  // namespace grove
