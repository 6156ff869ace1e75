from nmt_nas.translation.translator import Translator as Translator
